// What the reader has chosen. It lives in the address alone, so Back, Forward and a reload restore it.

const START = { search: "", test: "", direction: "", show: "", sort: "", page: "0", row: "" };
const FILTERS = ["search", "test", "direction", "show"];

function currentState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(START).map(([key, start]) => [key, given.get(key) ?? start]));
}

/** With `replace`, the step is no stop of its own for Back. */
function changeState(changes, { replace = false } = {}) {
  const state = Object.entries({ ...currentState(), ...changes });
  const hash = `#${new URLSearchParams(state.filter(([key, value]) => value !== START[key]))}`;
  if (hash === (location.hash || "#")) return;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new Event("statechange"));
}

function keyOf(row) {
  return `${row.test.index}-${row.taxon.index}`;
}

function rowAt(study, key) {
  const [test, taxon] = key.split("-");
  return rowOf(study.taxa[taxon], study.tests[test]);
}

/** Where the taxon's panel is not beside the reader, or the choice was made in it, the reader goes there. */
function choose(row) {
  const panel = byId("taxon");
  const wasInPanel = panel.contains(document.activeElement);
  changeState({ row: keyOf(row) });
  if (wasInPanel || getComputedStyle(panel).position !== "sticky") goTo(panel);
}
