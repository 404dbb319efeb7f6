// The panel of the chosen taxon.

const MOST_OTHER_TESTS = 30;

/** Which group lacks the taxon and, in a meta-analysis, in how many cohorts. */
function absenceSentences(row) {
  const parts = row.cohorts.length ? row.cohorts : [row];
  if (!row.test.compared || !parts.some((part) => part.effect_status in BOUND_WORDS)) return [];
  return ["found_in_level", "found_in_reference"].map((column, side) => {
    const count = parts.filter((part) => part[column] === 0).length;
    const where = row.cohorts.length ? ` in ${count} of ${counted(parts.length, "cohort")}` : "";
    return count && `It is absent from ${row.test.compared[side]}${where}.`;
  });
}

function effectSentences(study, row) {
  if (!isKnown(row.effect) && !otherLead(study, row)) return [`${capitalised(outcomeWords(study, row))}.`];
  const lead = otherLead(study, row);
  const interval = effectInterval(row);
  const effect = `${lead ? secondWords(row) : effectWords(row)} ${row.test.context}`;
  return [
    lead && `${capitalised(lead.words)}${lead.detail && `: ${lead.detail}`}.`,
    isKnown(row.effect) && `${capitalised(effect)}${interval && ` (95% interval: ${interval})`}.`,
  ];
}

function verdictSentences(study, row) {
  if (!row.tested) return [`Not tested: ${statusWords(study, row.status)}.`];
  const values = study.corrected
    ? `${evidenceWords(study, row)}, p = ${rounded(row.pvalue)}`
    : evidenceWords(study, row);
  const worst = rounded(row.worst_leave_one_out_pvalue);
  return [
    element("strong", {}, `${row.significant ? "Significant" : "Not significant"} (${values}).`),
    ...effectSentences(study, row),
    row.direction === "mixed" &&
      "Its direction is mixed: the evidence is in its spread, or in parts that disagree.",
    ...absenceSentences(row),
    row.effect_status in BOUND_WORDS && "The effect is only a bound: the true one may be any amount larger.",
    row.effect_status === "shrunk" &&
      "The data hardly bound this ratio, so it was shrunk towards 1. Report its direction, and not its size.",
    row.on_one_cohort &&
      element("span", { className: "caution" }, `It rests on one cohort, without which p = ${worst}.`),
    ...row.test.cautions,
  ];
}

function presenceFact(row) {
  if (!isKnown(row.presence_effect)) return "";
  const { words, detail } = presenceWords(row);
  return detail ? `${words} (${detail})` : words;
}

function overAllFact(study, row) {
  if (!study.corrected || study.tests.length < 2 || !isKnown(row.qvalue_all)) return "";
  const verdict = row.qvalue_all <= study.alpha ? "significant" : "not significant";
  return (
    `q = ${rounded(row.qvalue_all)}, so it is ${verdict} when the tests of all comparisons in this report ` +
    "are corrected together, and not each comparison on its own"
  );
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
  const facts = [
    ["Prevalence", isKnown(row.prevalence) && `${percent(row.prevalence)} of the samples`],
    ["Mean abundance", isKnown(row.mean_effect) && ratioWords(row.mean_effect)],
    ["Presence", presenceFact(row)],
    ["Strongest evidence", row.tested && row.driver && (study.drivers[row.driver] ?? row.driver)],
    ["Over all comparisons", overAllFact(study, row)],
    ...(row.cohorts.length ? cohortFacts(row) : []),
  ];
  const pair = ([term, text]) => [element("dt", {}, term), element("dd", {}, text)];
  return element("dl", {}, facts.filter(([, text]) => text).flatMap(pair));
}

function cohortForest(study, row, width) {
  if (!row.cohorts.length || !isKnown(row.effect)) return null;
  const entries = row.cohorts.map((part) => ({
    ...estimateOf(part),
    label: { name: isKnown(part.effect) ? part.cohort : `${part.cohort} (none)` },
    hover: `${part.cohort}: ${effectWords(part, row.test)}, p = ${rounded(part.pvalue)}`,
    mark: { name: "one cohort", color: "#555555", symbol: "square" },
  }));
  const pooled = {
    ...estimateOf(row),
    label: { name: "All cohorts" },
    hover: hoverWords(study, row),
    mark: { name: "their average", color: INK, symbol: "diamond" },
  };
  const lacking = row.cohorts.some((part) => !isKnown(part.effect));
  return {
    ...taxonHeading(study, row, " in each cohort"),
    caption: `Effects with 95% intervals.${lacking ? " A cohort with none had too little of the taxon." : ""}`,
    ...forest(row.test.axis, [...entries, pooled], width),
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
    [verdictMark(row), leadWords(study, row)],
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
    element("h3", {}, taxonName(taxon)),
    small(
      [
        taxon.lineage !== taxon.name && taxon.lineage,
        taxon.id.replaceAll("_", " ") !== taxon.name && `ID: ${taxon.id}`,
      ]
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
