// Saves the filtered rows as a file for spreadsheets.

const FORMULA_START = /^(\s*[=+\-@]|[\t\r])/;
const SAVED_DIGITS = 6;

function fileName(title) {
  return (
    title
      .replace(/[^\p{L}\p{N}]+/gu, "_")
      .replace(/^_|_$/g, "")
      .slice(0, 120) || "results"
  );
}

/** Text that a spreadsheet would run as a formula gets an apostrophe in front, as in associations.tsv. */
function csvCell(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : String(+value.toPrecision(SAVED_DIGITS));
  const text = FORMULA_START.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

/** Columns have the names that they have in associations.tsv. */
function savedRecord(study, row) {
  const { subset, rank, variable, level, reference, comparison } = row.test;
  const isEffect = row.tested && isKnown(row.effect);
  const perUnit = (name) => (PER_STEP.includes(name) ? row[name] / row.test.step : row[name]);
  return {
    taxon: row.taxon.id,
    name: row.taxon.name,
    ...{ subset, rank, variable, level, reference, comparison },
    in_words: isEffect ? `${effectWords(row)} ${row.test.context}` : outcomeWords(study, row),
    significant: row.significant ? "True" : "False",
    ...Object.fromEntries(study.saved_columns.map((name) => [name, perUnit(name)])),
  };
}

function saveRows(study, state) {
  const rows = filterRows(study, state);
  const headings = Object.keys(savedRecord(study, study.rows[0]));
  const lines = [headings, ...rows.map((row) => Object.values(savedRecord(study, row)))];
  const text = lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
  // Without the byte-order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  const tests = new Set(rows.map((row) => row.test));
  const title = tests.size === 1 ? rows[0].test.title : document.title;
  element("a", { href, download: `${fileName(title)}.csv` }).click();
}
