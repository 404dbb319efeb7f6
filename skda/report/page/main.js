// Joins the controls to the state, and the state to what is shown.

const study = await loadStudy();
let isPrinting = false;

/** Until the reader chooses, the first row is shown if it is a finding or was searched for. */
function chosenRow(state, rows) {
  const first = rows.find((row) => !row.test.overall) ?? rows[0];
  return rowAt(study, state.row) ?? (first?.significant || state.search ? first : undefined);
}

function show({ withFigures = true } = {}) {
  const state = currentState();
  for (const name of FILTERS) {
    if (byId(name).value !== state[name]) byId(name).value = state[name];
  }
  const rows = filterRows(study, state);
  const chosen = chosenRow(state, rows);
  showTable(study, state, rows, chosen, isPrinting);
  if (!withFigures) return;
  showTaxon(study, chosen, isPrinting);
  showOverview(study, state, rows, chosen, isPrinting);
}

/** While the reader types or drags the window, figures wait for a pause. */
let pause;
function showSoon() {
  show({ withFigures: false });
  clearTimeout(pause);
  pause = setTimeout(show, 250);
}

function connectFilters() {
  let isTyping = false;
  const changeFilter = (name, settings) =>
    changeState({ [name]: byId(name).value, page: "0", row: "" }, settings);
  for (const name of ["test", "direction", "show"]) byId(name).onchange = () => changeFilter(name);
  // A search is one step for Back, however many letters it has.
  byId("search").oninput = () => {
    const wasTyping = isTyping;
    changeFilter("search", { replace: wasTyping });
    isTyping = true;
  };
  for (const type of ["statechange", "popstate"]) {
    addEventListener(type, () => {
      isTyping = false;
      if (document.activeElement === byId("search") && type === "statechange") showSoon();
      else show();
    });
  }
  byId("clear").onclick = () => changeState(START);
  byId("save").onclick = () => saveRows(study, currentState());
}

/** The findings at the top lead to their rows. */
function connectLinks() {
  for (const link of document.querySelectorAll("[data-test]")) {
    link.onclick = () => {
      const { test, taxon, figure } = link.dataset;
      changeState({ ...START, test, row: taxon ? `${test}-${taxon}` : "" });
      goTo(byId(figure ?? "explore"));
      if (taxon) choose(rowAt(study, `${test}-${taxon}`));
    };
  }
  for (const link of document.querySelectorAll("[data-section]")) {
    link.onclick = () => goTo(byId(link.dataset.section));
  }
}

async function copyMethods() {
  const references = [...byId("references").children].map((item) => item.textContent);
  try {
    await navigator.clipboard.writeText([byId("paragraph").textContent, "", ...references].join("\n"));
    byId("copied").textContent = "Copied.";
  } catch {
    getSelection().setBaseAndExtent(byId("paragraph"), 0, byId("copy").parentNode, 0);
    byId("copied").textContent = "This browser did not allow it. The text is selected: press Ctrl+C or ⌘C.";
  }
}

/** Paper gets every section, the rows beyond the page on screen, and figures of its own width. */
function connectPrinting() {
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach((details) => (details.open = true));
    isPrinting = true;
    show();
  });
  addEventListener("afterprint", () => {
    closed.forEach((details) => (details.open = false));
    isPrinting = false;
    show();
  });
}

connectFilters();
connectLinks();
connectPrinting();
byId("copy").onclick = copyMethods;
addEventListener("resize", showSoon);
show();
document.body.classList.add("ready");
