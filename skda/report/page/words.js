// Numbers and results in words.

const isKnown = Number.isFinite;
const BOUND_WORDS = { "lower bound": ["at least ", "at most "], "upper bound": ["at most ", "at least "] };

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

/** Near 1, a ratio has as many digits as tell it from 1. */
function ratioOf(logRatio) {
  const ratio = Math.exp(logRatio);
  if (ratio >= 2 || ratio <= 0.9) return rounded(ratio);
  const digits = 1 - Math.floor(Math.log10(Math.abs(ratio - 1)));
  return rounded(ratio, Math.min(12, Math.max(3, digits)));
}

/** How many times larger one side is. */
function times(logRatio) {
  return ratioOf(Math.abs(logRatio));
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
  const shrunk = row.effect_status === "shrunk" ? " (shrunk)" : "";
  return `${test.is_survival ? "hazard " : ""}${bound}${ratioWords(row.effect)}${shrunk}`;
}

/** The main effect or, with the prefix "presence_", that on presence. A bound's interval is open on one side. */
function estimateOf(row, prefix = "") {
  const status = prefix ? "" : row.effect_status;
  return {
    effect: row[`${prefix}effect`],
    low: status === "upper bound" ? -Infinity : row[`${prefix}ci_low`],
    high: status === "lower bound" ? Infinity : row[`${prefix}ci_high`],
    status,
  };
}

/** `write` puts one end in words. */
function endsWords({ low, high }, write) {
  if (isKnown(low) && isKnown(high)) return `${write(low)} to ${write(high)}`;
  if (isKnown(low)) return `from ${write(low)}`;
  return isKnown(high) ? `up to ${write(high)}` : "";
}

function intervalWords(estimate, isRatio) {
  const { low, high } = estimate;
  if (!isRatio) return endsWords(estimate, (end) => rounded(end, 3));
  if (low > 0 && isKnown(high)) return `${times(low)} to ${ratioWords(high)}`;
  if (high < 0 && isKnown(low)) return `${times(high)} to ${ratioWords(low)}`;
  if (high < 0) return `from ${ratioWords(high)}`;
  return endsWords(estimate, ratioWords);
}

function effectInterval(row) {
  return intervalWords(estimateOf(row), row.test.is_ratio);
}

/** As a paper gives it: "0.14 (95% CI 0.1 to 0.2)". */
function estimateWords(estimate, isRatio) {
  const write = isRatio ? ratioOf : (value) => rounded(value, 3);
  const before = { "lower bound": "≥ ", "upper bound": "≤ ", shrunk: "shrunk to " }[estimate.status] ?? "";
  const ends = endsWords(estimate, write);
  return `${before}${write(estimate.effect)}${ends && ` (95% CI ${ends})`}`;
}

function presenceWords(row) {
  const { presence_ratio: ratio, presence_unit: unit } = row.test;
  const words = ratio
    ? `${ratio.before}${ratioWords(row.presence_effect)}${ratio.after}`
    : `${rounded(row.presence_effect, 3)}, as a ${unit}`;
  return { words, detail: intervalWords(estimateOf(row, "presence_"), ratio !== null) };
}

function isLedByPresence(row) {
  const isOwnEffect = isKnown(row.presence_effect) && row.presence_effect !== row.effect;
  return row.significant && row.lead === "presence" && isOwnEffect;
}

/** The evidence that made a hit as {words, detail}, unless that is its effect. See `_results/evidence.py`. */
function otherLead(study, row) {
  if (!row.significant || row.test.overall || row.lead === "effect") return null;
  if (row.lead !== "presence") return { words: `evidence in ${study.drivers[row.lead]}`, detail: "" };
  if (!isLedByPresence(row)) return null;
  // Plain percentages can point against the odds ratio, which allows for covariates.
  const agrees = (row.found_in_level - row.found_in_reference) * row.presence_effect > 0;
  if (!agrees || !row.test.presence_ratio) return presenceWords(row);
  const [here, there] = [row.found_in_level, row.found_in_reference].map((found) => Math.round(100 * found));
  return {
    words: `found in ${here}% against ${there}%`,
    detail: `odds ratio ${estimateWords(estimateOf(row, "presence_"), true)}`,
  };
}

/** The effect, where other evidence stands before it. */
function secondWords(row) {
  const isFoldChange = row.test.is_ratio && !row.test.is_survival;
  return isKnown(row.effect) ? `${isFoldChange ? "abundance " : ""}${effectWords(row)}` : "";
}

/** Under a figure's title: the effect, after that on presence if it made the hit, and the q-value. */
function resultLines(study, row) {
  if (!row.tested) return ["Not tested"];
  const line = (axis, estimate) =>
    isKnown(estimate.effect) && `${axis.name}: ${estimateWords(estimate, axis.is_ratio)}`;
  const lines = [
    isLedByPresence(row) && line(row.test.presence_axis, estimateOf(row, "presence_")),
    line(row.test.axis, estimateOf(row)),
    evidenceWords(study, row) + (row.on_one_cohort ? "; rests on one cohort" : ""),
  ];
  // A line does not break within an interval.
  return lines
    .filter(Boolean)
    .map((text) => text.replace(/\(95%.*/, (part) => part.replaceAll(" ", "\u00a0")));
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

/** The evidence that made a hit, or else the effect. */
function leadWords(study, row) {
  return otherLead(study, row)?.words ?? outcomeWords(study, row);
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
