// Which rows the search and the filters leave, and in what order.

/** A shorter term must begin a word, so that "UC" does not find "muciniphila". */
const SHORTEST_WITHIN_WORDS = 6;

const SHOWN = {
  significant: (row) => row.significant,
  robust: (row) => row.significant && !row.on_one_cohort,
  fragile: (row) => row.on_one_cohort,
  other: (row) => row.tested && !row.significant,
  untested: (row) => !row.tested,
};

const SORT_KEYS = {
  taxon: (row) => row.taxon.name,
  test: (row) => row.test.index,
  effect: (row) => row.effect,
  evidence: (row) => row.qvalue,
  prevalence: (row) => row.prevalence,
};

/** Lower case, with one space for any punctuation. */
function plain(text) {
  return text
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();
}

/** A term's words must follow one another. An initial, as in "E. coli", stands for any word that it begins. */
function patternOf(term) {
  const words = plain(term).split(" ");
  if (!words[0]) return new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const start = words[0].length < SHORTEST_WITHIN_WORDS ? "(?<![^ ])" : "";
  const isInitial = (word, k) => k === 0 && words.length > 1 && /^\p{L}$/u.test(word);
  return new RegExp(start + words.map((word, k) => (isInitial(word, k) ? `${word}\\S*` : word)).join(" "));
}

function patternsOf(search) {
  return (search.match(/\p{L}\.\s*\S+|\S+/gu) ?? []).map(patternOf);
}

function searchable(...texts) {
  const marks = texts.join("").replace(/[\p{L}\p{N}]+/gu, " ");
  return [...texts.map(plain), marks].join(" \n ");
}

/** Every term must be found, in the taxon or in the comparison. */
function searchRows(study, search) {
  let rows = study.rows;
  for (const pattern of patternsOf(search)) {
    const inTaxon = study.taxa.map((t) => pattern.test((t.text ??= searchable(t.name, t.id, t.lineage))));
    const inTest = study.tests.map((test) => pattern.test((test.text ??= searchable(test.title))));
    rows = rows.filter((row) => inTaxon[row.taxon.index] || inTest[row.test.index]);
  }
  return rows;
}

/** Unknown values come last in either order. Without a sort, rows keep the order of their evidence. */
function sortRows(rows, sort) {
  const key = SORT_KEYS[sort.replace("-", "")];
  if (!key) return rows;
  const sign = sort.startsWith("-") ? -1 : 1;
  const compare =
    key === SORT_KEYS.taxon ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const known = rows.filter((row) => !Number.isNaN(key(row)));
  known.sort((a, b) => sign * compare(key(a), key(b)));
  return known.concat(rows.filter((row) => Number.isNaN(key(row))));
}

function filterRows(study, state) {
  const test = study.tests[state.test];
  const rows = searchRows(study, state.search)
    .filter((row) => !test || row.test === test)
    .filter((row) => !state.direction || row.direction === state.direction)
    .filter(SHOWN[state.show] ?? (() => true));
  return sortRows(rows, state.sort);
}

/** The filters in words, for the screen and for paper. */
function filterWords(state) {
  const chosen = ["test", "direction", "show"].filter((name) => state[name] && byId(name).value);
  const words = chosen.map((name) => byId(name).selectedOptions[0].text);
  return [state.search && `“${state.search}”`, ...words].filter(Boolean).join("; ");
}
