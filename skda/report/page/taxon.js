// The panel of the chosen taxon.

const MOST_OTHER_TESTS = 30;

function verdictSentences(study, row) {
  const { test } = row;
  if (!row.tested) return [`Not tested: ${statusWords(study, row.status)}.`];
  const interval = intervalWords(row.ci_low, row.ci_high, test.is_ratio);
  const effect = isKnown(row.effect) ? `${effectWords(row)} ${test.context}` : outcomeWords(study, row);
  const values = study.corrected
    ? `${evidenceWords(study, row)}, p = ${rounded(row.pvalue)}`
    : evidenceWords(study, row);
  return [
    element("strong", {}, `${row.significant ? "Significant" : "Not significant"} (${values}).`),
    `${capitalised(effect)}${interval && ` (95% interval: ${interval})`}.`,
    row.direction === "mixed" &&
      "Its direction is mixed: the evidence is in its spread, or in parts that disagree.",
    row.effect_status in BOUND_WORDS &&
      "One group lacks the taxon, so the true change may be any amount larger.",
    ...test.cautions,
  ];
}

function presenceFact(row) {
  if (!isKnown(row.presence_effect)) return "";
  const { presence_ratio: ratio, presence_unit: unit } = row.test;
  const interval = intervalWords(row.presence_ci_low, row.presence_ci_high, ratio !== null);
  const words = ratio
    ? `${ratio.before}${ratioWords(row.presence_effect)}${ratio.after}`
    : `${rounded(row.presence_effect, 3)}, as a ${unit}`;
  return interval ? `${words} (${interval})` : words;
}

function cohortFacts(row) {
  const agreement = agreementWords(row);
  const known = (value, words) => (isKnown(value) ? words : "");
  return [
    ["Cohorts", agreement && `${agreement} agree on the direction`],
    [
      "Cohorts' variation",
      known(row.i2, `${percent(row.i2)} beyond chance (I²), p = ${rounded(row.heterogeneity_pvalue)}`),
    ],
    [
      "With any cohort left out",
      known(row.worst_leave_one_out_pvalue, `p is at most ${rounded(row.worst_leave_one_out_pvalue)}`),
    ],
    ["As one common effect", known(row.common_pvalue, `p = ${rounded(row.common_pvalue)}`)],
  ];
}

function taxonFacts(study, row) {
  const hasOverall = study.corrected && study.tests.length > 1 && isKnown(row.qvalue_all);
  const facts = [
    ["Prevalence", isKnown(row.prevalence) && `${percent(row.prevalence)} of the samples`],
    ["Mean abundance", isKnown(row.mean_effect) && ratioWords(row.mean_effect)],
    ["Presence", presenceFact(row)],
    ["Strongest evidence", row.tested && row.driver && (study.drivers[row.driver] ?? row.driver)],
    ["Over all comparisons", hasOverall && `q = ${rounded(row.qvalue_all)}`],
    ...(row.cohorts.length ? cohortFacts(row) : []),
  ];
  const pair = ([term, text]) => [element("dt", {}, term), element("dd", {}, text)];
  return element("dl", {}, facts.filter(([, text]) => text).flatMap(pair));
}

function cohortForest(study, row, width) {
  if (!row.cohorts.length || !isKnown(row.effect)) return null;
  const entries = row.cohorts.map((part) => ({
    ...part,
    label: isKnown(part.effect) ? part.cohort : `${part.cohort} (none)`,
    hover: `${part.cohort}: ${effectWords(part, row.test)}, p = ${rounded(part.pvalue)}`,
    style: { color: "#555555", symbol: "square" },
  }));
  const pooled = { ...row, label: "All cohorts", hover: hoverWords(study, row) };
  const lacking = row.cohorts.some((part) => !isKnown(part.effect));
  return {
    title: `${row.taxon.name} in each cohort`,
    subtitle: row.test.title,
    caption: `Effects with 95% intervals.${lacking ? " A cohort with none had too little of the taxon." : ""}`,
    ...forest(row.test, [...entries, { ...pooled, style: { ...styleOf(row), symbol: "diamond" } }], width),
  };
}

function otherTests(study, chosen) {
  const rows = chosen.taxon.rows.slice(0, MOST_OTHER_TESTS).sort((a, b) => a.test.index - b.test.index);
  if (rows.length < 2) return [];
  const lines = rows.map((row) => [
    element(
      "button",
      { type: "button", className: "link", onclick: () => choose(row) },
      breakable(row.test.title),
    ),
    [verdictMark(row), outcomeWords(study, row)],
    row.tested ? evidenceWords(study, row) : "",
  ]);
  const heading =
    rows.length < chosen.taxon.rows.length ? "Its strongest comparisons" : "This taxon in every comparison";
  return [element("h4", {}, heading), simpleTable(["Comparison", "Effect", "Evidence"], lines)];
}

function fillTaxon(study, box, row, isPrint) {
  const { taxon, test } = row;
  const samples = samplesOf(study, row);
  const main = test.is_survival ? kaplanMeier : abundancePlot;
  const first = element("div", {});
  const others = element("div", {});
  const parts = [
    element("h3", {}, breakable(taxon.name)),
    small(
      [taxon.lineage !== taxon.name && taxon.lineage, taxon.id !== taxon.name && `ID: ${taxon.id}`]
        .filter(Boolean)
        .join(". "),
    ),
    element("p", { className: "comparison" }, breakable(test.title)),
    element(
      "p",
      { id: "verdict" },
      verdictSentences(study, row)
        .filter(Boolean)
        .flatMap((part) => [part, " "]),
    ),
    !samples &&
      element("p", {}, "The table is too large for this page to hold this taxon's value in each sample."),
    first,
    taxonFacts(study, row),
    others,
    ...otherTests(study, row),
  ];
  box.append(...parts.filter(Boolean));
  drawFigures(
    study,
    first,
    { abundance: (width) => samples?.length && main(study, row, samples, width) },
    isPrint,
  );
  const makers = {
    cohorts: (width) => cohortForest(study, row, width),
    trajectories: (width) => samples?.length && trajectories(study, row, samples, width),
  };
  drawFigures(study, others, makers, isPrint);
}

function showTaxon(study, row, isPrint) {
  const box = byId("taxon");
  refill(box, JSON.stringify([row && keyOf(row), isPrint, box.offsetWidth]), () => {
    if (row) fillTaxon(study, box, row, isPrint);
    else
      box.append(
        element("p", { className: "screen-only" }, "Choose a row or a point to see that taxon's data."),
      );
    box.scrollTop = 0;
  });
}
