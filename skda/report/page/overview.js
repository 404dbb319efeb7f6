// Figures of many taxa.

const FOREST_ROWS = 15;
const HEATMAP_ROWS = 25;
const HEATMAP_COLUMNS = 24;

/** With the prefix "presence_", the effects on presence. Their wide intervals would flatten the others. */
function leadingEffects(study, test, rows, prefix, width) {
  const leading = rows.filter((row) => row.test === test && isKnown(row.effect)).slice(0, FOREST_ROWS);
  const entries = leading
    .sort((a, b) => b.effect - a.effect)
    .map((row) => ({
      ...estimateOf(row, prefix),
      row,
      label: row.taxon,
      hover: hoverWords(study, row),
      mark: markOf(row),
    }));
  if (!entries.some((entry) => isKnown(entry.effect))) return null;
  return {
    title: prefix ? "Effects on presence" : "Effects of the leading taxa",
    subtitle: test.title,
    caption: prefix
      ? "The same taxa, by whether they were found at all. A mark is the taxon's verdict, on all its evidence. " +
        "A taxon that is in nearly every sample may have no effect on presence."
      : "The table's first taxa in this comparison.",
    ...forest(test[`${prefix}axis`], entries, width),
  };
}

function heatmap(study, test, rows, width) {
  const hits = rows.filter((row) => row.significant && !row.test.overall && row.test.rank === test.rank);
  const nHits = (other) => other.rows.filter((row) => row.significant).length;
  const tests = study.tests
    .filter((other) => !other.overall && other.rank === test.rank)
    .map((other) => [other, nHits(other)])
    .sort((a, b) => b[1] - a[1])
    .slice(0, Math.min(HEATMAP_COLUMNS, Math.floor(width / 64)))
    .map(([other]) => other)
    .sort((a, b) => a.index - b.index);
  const taxa = [...new Set(hits.map((row) => row.taxon))].slice(0, HEATMAP_ROWS);
  if (tests.length < 2 || !taxa.length) return null;
  const cells = taxa.flatMap((taxon, y) => tests.map((other, x) => ({ x, y, row: rowOf(taxon, other) })));
  const tested = cells.filter(({ row }) => row?.tested);
  const traces = Object.values(MARKS).flatMap((mark) => {
    const members = tested.filter(({ row }) => markOf(row) === mark);
    if (!members.length) return [];
    const points = members.map((cell) => ({
      ...cell,
      hover: `${cell.row.test.title}. ${hoverWords(study, cell.row)}`,
    }));
    const size = members.map(({ row }) => (row.significant ? Math.min(18, 8 + evidence(row.qvalue)) : 4));
    const marker = { color: mark.color, symbol: mark.symbol, opacity: 1 };
    return [scatter(points, { marker: { ...marker, size } }), keyEntry(mark.name, { marker })];
  });
  const names = taxa.map((taxon) => labelOf(taxon, Math.floor((0.47 * width) / LABEL_WIDTH)));
  const room = (0.52 * width) / tests.length / LABEL_WIDTH;
  const isUpright = room < 16;
  const titles = tests.map((other) => wrapped(shortened(other.title, 70), isUpright ? 36 : room));
  const longest = Math.min(36, Math.max(...tests.map((other) => other.title.length)));
  return {
    title: "The leading taxa in each comparison",
    subtitle: "Higher or lower than in the group named last, or as a number rises",
    notes: ["A larger mark is stronger evidence"],
    caption:
      "The table's first significant taxa, in as many comparisons as fit, those with most hits. " +
      "Choose a mark to see its taxon.",
    height: 30 + (isUpright ? 5.7 * longest : 70) + 20 * taxa.length,
    plotWidth: 0.52 * width,
    isWide: tests.length > 4,
    traces,
    layout: {
      xaxis: labelledAxis(titles, {
        tickangle: isUpright ? -90 : 0,
        tickfont: { size: 10 },
        range: [-0.6, tests.length - 0.4],
      }),
      yaxis: labelledAxis(names, { range: [taxa.length - 0.4, -0.6], showgrid: true }),
    },
  };
}

function qqPlot(study, test, width) {
  const rows = test.rows.filter((row) => row.tested).sort((a, b) => a.pvalue - b.pvalue);
  if (!rows.length) return null;
  const all = rows.map((row, k) => ({
    x: evidence((k + 1) / (rows.length + 1)),
    y: evidence(row.pvalue),
    row,
    mark: row.significant ? MARKS.any : MARKS.none,
  }));
  const points = withoutOverlap(all).map((point) => ({ ...point, hover: hoverWords(study, point.row) }));
  const diagonal = [0, all[0].x].map((x) => ({ x, y: x }));
  return {
    title: "P-values against those expected by chance",
    subtitle: test.title,
    caption:
      "Where nothing differs, points follow the line. A lift along its whole length means that most taxa " +
      "differ, or that the model lacks a subject or a confounder.",
    height: 280,
    traces: [
      scatter(diagonal, { name: "by chance", mode: "lines", line: { color: GREY, width: 1 } }),
      ...markedPoints(points, 7),
    ],
    layout: {
      xaxis: axis("Expected (−log₁₀ p)", width),
      yaxis: axis("Observed (−log₁₀ p)", 400, { rangemode: "tozero" }),
    },
  };
}

/** A test for any difference has no effects, so its variable's first comparison stands in for it. */
function showOverview(study, state, rows, chosen, isPrint) {
  const asked = chosen?.test ?? study.tests[state.test] ?? rows[0]?.test ?? study.tests[0];
  const test = asked.overall ? study.tests[asked.index + 1] : asked;
  const marked = rowOf(chosen?.taxon, test);
  const draw = (id, key, makers) => {
    const box = byId(id);
    refill(box, JSON.stringify([key, isPrint, box.clientWidth]), () =>
      drawFigures(study, box, makers, isPrint),
    );
  };
  draw("evidence", [test.index, marked?.taxon.index], {
    volcano: (width) => volcano(study, test, marked, width),
  });
  draw("leading", [test.index, state.sort, FILTERS.map((name) => state[name])], {
    forest: (width) => leadingEffects(study, test, rows, "", width),
    presence: (width) => leadingEffects(study, test, rows, "presence_", width),
    heatmap: (width) => heatmap(study, test, rows, width),
  });
  const whole = study.tests[state.test] ?? asked;
  draw("community", whole.index, { ordination: (width) => ordination(study, whole, width) });
  draw("calibration", asked.index, { qq: (width) => qqPlot(study, asked, width) });
}
