// Unpacks the results that `_data.py` wrote into the page.

const ARRAY_TYPES = { uint8: Uint8Array, int32: Int32Array, float64: Float64Array };
const ABSENT = 0;
const NOT_ANALYSED = 255;
const STEPS = 253;
/** The page shows these per `step` units of a numeric variable, and saves them per unit. */
const PER_STEP = [
  "effect",
  "ci_low",
  "ci_high",
  "mean_effect",
  "presence_effect",
  "presence_ci_low",
  "presence_ci_high",
];

/** `planes` holds the first byte of every value, then the second, and so on. */
function interleaved(planes, ArrayType) {
  const size = ArrayType.BYTES_PER_ELEMENT;
  const count = planes.length / size;
  const bytes = new Uint8Array(planes.length);
  for (let byte = 0; byte < size; byte++) {
    for (let k = 0; k < count; k++) bytes[k * size + byte] = planes[byte * count + k];
  }
  return new ArrayType(bytes.buffer);
}

async function inflate({ dtype, deflated }) {
  const text = atob(deflated);
  const bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  return interleaved(planes, ARRAY_TYPES[dtype]);
}

/** Replaces each packed array within `part` by its numbers. */
async function unpack(part) {
  if (part === null || typeof part !== "object") return part;
  if ("deflated" in part) return inflate(part);
  const keys = Object.keys(part).filter((key) => typeof part[key] === "object");
  await Promise.all(keys.map(async (key) => (part[key] = await unpack(part[key]))));
  return part;
}

/** A column holds either numbers, or codes into its levels with -1 for none. */
function valueAt(column, k) {
  return column.levels ? (column.levels[column.codes[k]] ?? "") : column.numbers[k];
}

function recordsOf(columns) {
  const entries = Object.entries(columns);
  const first = entries[0][1];
  return Array.from(first.codes ?? first.numbers, (_, k) => {
    const record = {};
    for (const [name, column] of entries) record[name] = valueAt(column, k);
    return record;
  });
}

function takeStep(row, { step }) {
  if (step !== 1) PER_STEP.forEach((name) => (row[name] *= step));
}

/** Each row is one test of one taxon. The rows of single cohorts hang from their pooled row. */
function linkRows(study) {
  study.taxa = recordsOf(study.taxa).map((taxon, index) => ({ ...taxon, index, rows: [] }));
  study.tests = study.tests.map((test, index) => ({ ...test, index, rows: [] }));
  study.rows = recordsOf(study.rows);
  for (const row of study.rows) {
    row.taxon = study.taxa[row.taxon];
    row.test = study.tests[row.test];
    row.significant = row.significant === 1;
    row.on_one_cohort = row.on_one_cohort === 1;
    row.tested = Number.isFinite(row.pvalue);
    row.cohorts = [];
    takeStep(row, row.test);
    row.taxon.rows.push(row);
    row.test.rows.push(row);
  }
  for (const row of study.cohort_rows.flatMap(recordsOf)) {
    takeStep(row, study.tests[row.test]);
    rowOf(study.taxa[row.taxon], study.tests[row.test])?.cohorts.push(row);
  }
}

function rowOf(taxon, test) {
  return taxon?.rows.find((row) => row.test === test);
}

/** A taxon's value in each sample, or null if the page had no room for them. */
function abundancesOf(study, taxon) {
  if (taxon.place < 0) return null;
  const { count, abundances } = study.samples;
  const step = (taxon.log_highest - taxon.log_lowest) / STEPS;
  return Array.from(abundances.subarray(taxon.place * count, (taxon.place + 1) * count), (code) => {
    if (code === NOT_ANALYSED) return NaN;
    return code === ABSENT ? 0 : Math.exp(taxon.log_lowest + (code - 1) * step);
  });
}

async function loadStudy() {
  const study = await unpack(JSON.parse(document.getElementById("data").textContent));
  linkRows(study);
  return study;
}
