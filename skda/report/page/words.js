// Numbers and results in words.

const isKnown = Number.isFinite;
const BOUND_WORDS = { "lower bound": ["at least ", "at most "], "upper bound": ["at most ", "at least "] };
const DIRECTION_WORDS = { up: "higher", down: "lower", mixed: "mixed" };

const numberFormats = new Map();

function rounded(value, digits = 2) {
  if (!numberFormats.has(digits)) {
    numberFormats.set(digits, new Intl.NumberFormat("en", { maximumSignificantDigits: digits }));
  }
  const isExtreme = isKnown(value) && value !== 0 && (Math.abs(value) < 0.99e-4 || Math.abs(value) >= 1e9);
  return isExtreme ? value.toExponential(digits - 1) : numberFormats.get(digits).format(value);
}

function counted(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

function percent(proportion) {
  if (!isKnown(proportion)) return "";
  const format = proportion > 0 && proportion < 0.1 ? rounded : Math.round;
  return `${format(100 * proportion)}%`;
}

/** How many times larger one side is. Near 1, it has as many digits as tell it from 1. */
function times(logRatio) {
  const ratio = Math.exp(Math.abs(logRatio));
  if (ratio >= 2) return rounded(ratio);
  const digits = 1 - Math.floor(Math.log10(ratio - 1));
  return rounded(ratio, Math.min(12, Math.max(3, digits)));
}

function sideOf(effect) {
  return effect < 0 ? "lower" : "higher";
}

function ratioWords(logRatio) {
  return logRatio === 0 ? "no change" : `${times(logRatio)} times ${sideOf(logRatio)}`;
}

/** As in "5.5 times lower". An effect that is no log ratio stays a number. */
function effectWords(row, test = row.test) {
  if (!isKnown(row.effect)) return "";
  const [ifPositive, ifNegative] = BOUND_WORDS[row.effect_status] ?? ["", ""];
  if (!test.is_ratio) return ifPositive + rounded(row.effect, 3);
  const bound = row.effect < 0 ? ifNegative : ifPositive;
  return `${test.is_survival ? "hazard " : ""}${bound}${ratioWords(row.effect)}`;
}

function intervalWords(low, high, isRatio) {
  if (!isKnown(low) || !isKnown(high)) return "";
  if (!isRatio) return `${rounded(low, 3)} to ${rounded(high, 3)}`;
  if (low > 0) return `${times(low)} to ${ratioWords(high)}`;
  if (high < 0) return `${times(high)} to ${ratioWords(low)}`;
  return `${ratioWords(low)} to ${ratioWords(high)}`;
}

function statusWords(study, status) {
  return study.statuses[status] ?? status;
}

/** What stands in the column of effects, which is never empty. */
function outcomeWords(study, row) {
  if (!row.tested) return `not tested: ${statusWords(study, row.status)}`;
  if (row.test.overall) return row.significant ? "differs" : "no clear difference";
  return effectWords(row) || "the data do not give its size";
}

/** The q-value, or the p-value of a run without correction. */
function evidenceWords(study, row) {
  return study.corrected ? `q = ${rounded(row.qvalue)}` : `p = ${rounded(row.pvalue)}`;
}

function agreementWords(row) {
  if (!isKnown(row.n_agreeing) || !row.tested) return "";
  return `${row.n_agreeing} of ${counted(row.n_cohorts, "cohort")}`;
}

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
