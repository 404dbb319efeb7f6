// The table of results.

const PAGE_ROWS = 12;
/** Of a longer list, only the significant rows are printed. */
const MOST_PRINTED = 300;

function verdictMark(row) {
  const direction = row.test.overall ? "any" : row.direction || "any";
  return row.significant && element("span", { className: `mark ${direction}`, title: "significant" });
}

function effectCell(study, row) {
  const mixed = row.significant && row.direction === "mixed" ? " (mixed)" : "";
  const lead = otherLead(study, row);
  if (!lead) return [verdictMark(row), outcomeWords(study, row) + mixed, small(effectInterval(row))];
  return [verdictMark(row), lead.words + mixed, small(lead.detail), small(secondWords(row))];
}

function evidenceCell(study, row) {
  if (!row.tested) return [];
  const agreement = agreementWords(row);
  return [
    rounded(study.corrected ? row.qvalue : row.pvalue),
    small(row.significant ? "significant" : "not significant"),
    row.on_one_cohort ? small("rests on one cohort", "caution") : small(agreement && `${agreement} agree`),
  ];
}

function tableRow(study, row) {
  const cell = (className, content) => element("td", { className }, content);
  const name = element("button", { type: "button", className: "link" }, taxonName(row.taxon));
  const line = element(
    "tr",
    { onclick: () => choose(row) },
    cell("taxon", name),
    study.tests.length > 1 && cell("test", breakable(row.test.title)),
    cell("effect", effectCell(study, row)),
    cell("evidence", evidenceCell(study, row)),
    cell("prevalence", percent(row.prevalence)),
  );
  line.classList.toggle("significant", row.significant);
  return line;
}

/** Says whether the filters hide what was searched for, or it never reached the analysis. */
function whyEmpty(study, state) {
  const hidden = searchRows(study, state.search).length;
  if (hidden) return `No row fits all the filters. Without the menus there are ${counted(hidden, "row")}.`;
  const patterns = patternsOf(state.search);
  const fits = (name) => patterns.every((pattern) => pattern.test(searchable(name)));
  for (const list of document.querySelectorAll(".left-out")) {
    const name = [...list.querySelectorAll("li")].map((item) => item.textContent).find(fits);
    if (name) return `${name} has no row. ${list.querySelector("summary").textContent}.`;
  }
  const ranks = [...new Set(study.tests.map((test) => test.rank))].filter(Boolean);
  const summed = ranks.length ? ` Taxa were tested by ${ranks.join(" and ")}.` : "";
  return `No taxon or comparison of this study has that name.${summed}`;
}

function rowsToPrint(rows, onScreen) {
  if (rows.length <= MOST_PRINTED) return rows;
  return rows.filter((row) => row.significant || onScreen.includes(row));
}

function showCount(state, rows, nShown, isPrint) {
  const nSignificant = rows.filter((row) => row.significant).length.toLocaleString("en");
  const omitted = isPrint && nShown < rows.length;
  byId("count").textContent = [
    `${counted(rows.length, "row")}, ${nSignificant} significant.`,
    `Filter: ${filterWords(state) || "none"}.`,
    omitted ? `Printed are ${counted(nShown, "row")}, with all the significant ones.` : "",
  ].join(" ");
}

function showPages(page, nPages) {
  byId("pages").hidden = nPages < 2;
  byId("page").textContent = `Page ${page + 1} of ${nPages.toLocaleString("en")}`;
  for (const [id, target] of [
    ["previous", page - 1],
    ["next", page + 1],
  ]) {
    // A button that is really disabled would lose the keyboard's focus.
    const exists = target >= 0 && target < nPages;
    byId(id).setAttribute("aria-disabled", !exists);
    byId(id).onclick = exists ? () => changeState({ page: String(target) }) : null;
  }
}

function showSort(sort) {
  for (const heading of document.querySelectorAll("th[data-sort]")) {
    const key = heading.dataset.sort;
    heading.setAttribute("aria-sort", { [key]: "ascending", [`-${key}`]: "descending" }[sort] ?? "none");
    heading.onclick = () => changeState({ sort: sort === key ? `-${key}` : key, page: "0" });
  }
}

/** Rows that have not changed stay, so that a click on one is never lost. */
function showRows(study, rows, chosen) {
  const body = byId("rows").tBodies[0];
  const key = rows.map(keyOf).join();
  if (body.dataset.key !== key) body.replaceChildren(...rows.map((row) => tableRow(study, row)));
  body.dataset.key = key;
  rows.forEach((row, k) => body.rows[k].classList.toggle("chosen", row === chosen));
}

function showTable(study, state, rows, chosen, isPrint) {
  const nPages = Math.ceil(rows.length / PAGE_ROWS);
  const page = Math.max(0, Math.min(parseInt(state.page) || 0, nPages - 1));
  const onScreen = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
  const shown = isPrint ? rowsToPrint(rows, onScreen) : onScreen;
  showRows(study, shown, chosen);
  byId("empty").textContent = rows.length ? "" : whyEmpty(study, state);
  showCount(state, rows, shown.length, isPrint);
  showPages(page, nPages);
  showSort(state.sort);
}
