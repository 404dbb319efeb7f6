// Figures of many taxa.

const FOREST_ROWS = 15;
const HEATMAP_ROWS = 25;
const HEATMAP_COLUMNS = 24;

/** −log₁₀ p, kept finite for a p-value that underflows. */
function evidence(pvalue) {
  return -Math.log10(Math.max(pvalue, 1e-300));
}

function hoverWords(study, row) {
  return `${row.taxon.name}: ${outcomeWords(study, row)}, ${evidenceWords(study, row)}`;
}

function styleOf(row) {
  if (!row.significant) return { color: GREY, symbol: "circle" };
  return DIRECTION_STYLES[row.direction] ?? { color: COLOURS[1], symbol: "diamond" };
}

function volcano(study, test, chosen, width) {
  const rows = test.rows.filter((row) => row.tested && isKnown(row.effect));
  if (!rows.length) return null;
  const pointOf = (row) => ({ x: row.effect, y: evidence(row.pvalue), row });
  const kindOf = (row) =>
    row.significant ? (DIRECTION_WORDS[row.direction] ?? "significant") : "not significant";
  const traces = ["not significant", "lower", "higher", "mixed", "significant"].flatMap((kind) => {
    const members = rows.filter((row) => kindOf(row) === kind);
    if (!members.length) return [];
    const points = withoutOverlap(members.map(pointOf)).map((p) => ({ ...p, hover: hoverWords(study, p.row) }));
    const marker = { ...styleOf(members[0]), size: members[0].significant ? 8 : 6, opacity: 0.8 };
    return scatter(points, { name: `${kind} (${members.length.toLocaleString("en")})`, marker });
  });
  if (rows.includes(chosen)) {
    traces.push(scatter([pointOf(chosen)], { marker: { symbol: "circle-open", size: 17, color: INK } }));
  }
  return {
    title: "Effect and evidence of each tested taxon",
    subtitle: test.title,
    caption:
      "The higher a point, the stronger the evidence. Choose one to see its taxon; a ring marks the chosen one. " +
      "A taxon can be significant with a small effect, if its presence or its spread changes.",
    height: 390,
    traces,
    layout: {
      xaxis: effectAxis(
        test,
        rows.map((row) => row.effect),
        width,
      ),
      yaxis: axis("Evidence (−log₁₀ p)", 400, { rangemode: "tozero" }),
    },
  };
}

/** Each entry is {label, hover, style, effect, ci_low, ci_high}, and may have a `row` to choose. */
function forest(test, entries, width) {
  const room = Math.floor((0.47 * width) / LABEL_WIDTH);
  const labels = entries.map((entry) => shortened(entry.label, room));
  const labelWidth = LABEL_WIDTH * Math.max(...labels.map((label) => label.length));
  const bars = entries.flatMap((entry, y) => [
    { x: entry.ci_low, y },
    { x: entry.ci_high, y },
    { x: null, y },
  ]);
  const marker = {
    color: entries.map((entry) => entry.style.color),
    symbol: entries.map((entry) => entry.style.symbol),
    size: 10,
  };
  const ends = entries.flatMap((entry) => [entry.effect, entry.ci_low, entry.ci_high]);
  return {
    height: 95 + 22 * entries.length,
    traces: [
      scatter(bars, { mode: "lines", line: { color: "#555555", width: 1.2 } }),
      scatter(
        entries.map((entry, y) => ({ ...entry, x: entry.effect, y })),
        { marker },
      ),
    ],
    layout: {
      xaxis: effectAxis(test, ends, width, width - labelWidth),
      yaxis: labelledAxis(labels.map(literal), { range: [entries.length - 0.4, -0.6] }),
    },
  };
}

function labelledAxis(labels, settings) {
  return axis("", 0, {
    tickvals: labels.map((_, k) => k),
    ticktext: labels,
    tickfont: { size: 11 },
    ...settings,
  });
}

function leadingEffects(study, test, rows, width) {
  const leading = rows.filter((row) => row.test === test && isKnown(row.effect)).slice(0, FOREST_ROWS);
  if (!leading.length) return null;
  const entries = leading
    .sort((a, b) => b.effect - a.effect)
    .map((row) => ({
      ...row,
      row,
      label: row.taxon.name,
      hover: hoverWords(study, row),
      style: styleOf(row),
    }));
  return {
    title: "Effects with 95% intervals",
    subtitle: test.title,
    caption: "The table's first taxa in this comparison. Grey ones are not significant.",
    ...forest(test, entries, width),
  };
}

function heatmap(study, test, rows, width) {
  const hits = rows.filter((row) => row.significant && !row.test.overall && row.test.rank === test.rank);
  const nHits = (other) => other.rows.filter((row) => row.significant).length;
  const tests = study.tests
    .filter((other) => !other.overall && other.rank === test.rank)
    .map((other) => [other, nHits(other)])
    .sort((a, b) => b[1] - a[1])
    .slice(0, Math.min(HEATMAP_COLUMNS, Math.floor(width / 52)))
    .map(([other]) => other)
    .sort((a, b) => a.index - b.index);
  const taxa = [...new Set(hits.map((row) => row.taxon))].slice(0, HEATMAP_ROWS);
  if (tests.length < 2 || !taxa.length) return null;
  const cells = taxa.flatMap((taxon, y) => tests.map((other, x) => ({ x, y, row: rowOf(taxon, other) })));
  const tested = cells.filter(({ row }) => row?.tested);
  const traces = [...Object.keys(DIRECTION_WORDS), ""].map((direction) => {
    const members = tested.filter(({ row }) => (row.significant ? row.direction : "") === direction);
    const points = members.map((cell) => ({
      ...cell,
      hover: `${cell.row.test.title}. ${hoverWords(study, cell.row)}`,
    }));
    const size = members.map(({ row }) => (direction ? Math.min(18, 8 + evidence(row.qvalue)) : 4));
    const marker = { color: GREY, ...DIRECTION_STYLES[direction], size, opacity: 1 };
    return scatter(points, { name: DIRECTION_WORDS[direction] ?? "not significant", marker });
  });
  const names = taxa.map((taxon) => literal(shortened(taxon.name, Math.floor((0.47 * width) / LABEL_WIDTH))));
  const room = (0.6 * width) / tests.length / LABEL_WIDTH;
  const isUpright = room < 16;
  const titles = tests.map((other) => wrapped(shortened(other.title, 70), isUpright ? 36 : room));
  const longest = Math.min(36, Math.max(...tests.map((other) => other.title.length)));
  return {
    title: "The leading taxa in each comparison",
    subtitle: "Higher or lower than in the group named last, or as a number rises",
    caption:
      "The table's first significant taxa, in as many comparisons as fit, those with most hits. " +
      "A larger mark is stronger evidence. Choose one to see it.",
    height: (width < 500 ? 120 : 70) + (isUpright ? 5.5 * longest : 70) + 20 * taxa.length,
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
      scatter(diagonal, { mode: "lines", line: { color: GREY, width: 1 } }),
      scatter(points, { marker: { color: points.map((point) => styleOf(point.row).color), size: 5 } }),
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
    forest: (width) => leadingEffects(study, test, rows, width),
    heatmap: (width) => heatmap(study, test, rows, width),
  });
  draw("calibration", asked.index, { qq: (width) => qqPlot(study, asked, width) });
}
