// The samples on the principal axes of the taxa's ranks, under the community test.

function ordination(study, test, width) {
  if (!test.community) return null;
  const { PC1, PC2, explained } = study.ordinations[test.community.ordination];
  const { analysed, columns } = study.samples.designs[test.design];
  const all = Array.from(PC1.numbers, (x, k) => ({ k, x, y: PC2.numbers[k] }));
  const samples = all.filter(({ k, x }) => analysed[k] && isKnown(x));
  const by = test.is_survival ? columns[1] : columns[0];
  const groups = by ? groupsBy(by, samples) : [{ label: "all samples", samples }];
  const nameOf = (group) => `${literal(shortened(group.label, 36))} (n = ${group.samples.length})`;
  const title = (k) => `PC${k + 1} of ranks (${(100 * explained[k]).toFixed(1)}%)`;
  const ranked = study.cohort_rows.length ? " Taxa are ranked within each cohort." : "";
  return {
    title: "The whole community",
    subtitle: test.title,
    notes: [`Community test: ${test.community.words}`],
    caption:
      "A point is a sample, on the principal axes of the taxa's ranks, and a diamond is a group's centre. " +
      `The test allows for covariates and depth, and the picture does not.${ranked}`,
    height: 370,
    traces: [
      ...groups.map((group, k) =>
        scatter(withoutOverlap(group.samples), { marker: sampleMarker(colourOf(k), samples.length) }),
      ),
      ...groups.map((group, k) => {
        const [x, y] = ["x", "y"].map((side) => mean(group.samples.map((sample) => sample[side])));
        return scatter([{ x, y }], { marker: { ...MEAN_MARKER, size: 12, color: colourOf(k) } });
      }),
      ...groups.map((group, k) => keyEntry(nameOf(group), { marker: { color: colourOf(k), size: 7 } })),
      keyEntry("a group's centre", { marker: MEAN_MARKER }),
    ],
    layout: { xaxis: axis(title(0), width), yaxis: axis(title(1), 370, { scaleanchor: "x" }) },
  };
}
