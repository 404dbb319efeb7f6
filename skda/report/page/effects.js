// What figures of effects share: their axis, their marks, and the forest plot.

const MARKS = {
  none: { name: "not significant", color: GREY, symbol: "circle", scale: 0.65 },
  down: { name: "lower", color: COLOURS[0], symbol: "triangle-down" },
  up: { name: "higher", color: COLOURS[1], symbol: "triangle-up" },
  mixed: { name: "mixed", color: COLOURS[3], symbol: "square" },
  any: { name: "significant", color: COLOURS[1], symbol: "diamond" },
};
/** By `effect_status`. A bound is an arrowhead that points to where the truth lies. */
const STATUS_MARKS = {
  "lower bound": { name: "at least this", symbol: "triangle-right-open" },
  "upper bound": { name: "at most this", symbol: "triangle-left-open" },
  shrunk: { name: "shrunk towards 1", symbol: "circle-open" },
};
const MOST_TICKS = 8;

/** −log₁₀ p, kept finite for a p-value that underflows. */
function evidence(pvalue) {
  return -Math.log10(Math.max(pvalue, 1e-300));
}

function hoverWords(study, row) {
  return `${row.taxon.name}: ${leadWords(study, row)}, ${evidenceWords(study, row)}`;
}

function markOf(row) {
  return row.significant ? (MARKS[row.direction] ?? MARKS.any) : MARKS.none;
}

/** Points have a `mark`, and may have a `status` that changes its shape. The key has each that occurs. */
function markedPoints(points, fullSize, withCounts = false) {
  const traces = [];
  const keys = [];
  for (const name of new Set(points.map((point) => point.mark.name))) {
    const members = points.filter((point) => point.mark.name === name);
    const { color, symbol, scale = 1 } = members[0].mark;
    const size = scale * fullSize;
    const drawn = withoutOverlap(members);
    const symbols = drawn.map((point) => STATUS_MARKS[point.status]?.symbol ?? symbol);
    traces.push(scatter(drawn, { marker: { color, symbol: symbols, size, line: { width: 0 } } }));
    const count = withCounts ? ` (${members.length.toLocaleString("en")})` : "";
    keys.push(keyEntry(name + count, { marker: { color, symbol, size } }));
  }
  for (const [status, { name, symbol }] of Object.entries(STATUS_MARKS)) {
    const occurs = points.some((point) => point.status === status);
    if (occurs) keys.push(keyEntry(name, { marker: { color: INK, symbol, size: fullSize } }));
  }
  // The first points are the strongest, and are drawn on top.
  return [...traces.reverse(), ...keys];
}

/** Round ratios between two log ratios, at most `count` steps apart. */
function ratioTicks(low, high, count) {
  if (high - low < Math.log(4)) return roundTicks(Math.exp(low), Math.exp(high), count);
  const [first, last] = [Math.floor(low / Math.LN10), Math.ceil(high / Math.LN10)];
  const perDecade = (count * Math.LN10) / (high - low);
  const stride = Math.ceil(1 / perDecade);
  const multiples = perDecade >= 3.3 ? [1, 2, 5] : perDecade >= 2.1 ? [1, 3] : [1];
  const powers = Array.from({ length: last - first + 1 }, (_, k) => first + k);
  return powers
    .filter((power) => power % stride === 0)
    .flatMap((power) => multiples.map((m) => m * 10 ** power));
}

/** The most ticks whose labels stay apart. */
function labelledRatios([low, high], plotWidth) {
  const pixels = plotWidth / (high - low);
  for (let count = MOST_TICKS; ; count--) {
    const ratios = ratioTicks(low, high, count).filter(
      (ratio) => ratio > Math.exp(low) && ratio < Math.exp(high),
    );
    const tickvals = ratios.map(Math.log);
    const ticktext = ratios.map((ratio) => rounded(ratio, ratio < 0.99e-4 || ratio >= 1e9 ? 1 : 8));
    const needed = (k) => 14 + (CHARACTER_WIDTH * (ticktext[k].length + ticktext[k - 1].length)) / 2;
    const fits = tickvals.every((tick, k) => !k || pixels * (tick - tickvals[k - 1]) >= needed(k));
    if (fits || count === 1) return { tickvals, ticktext };
  }
}

/** Ratios are placed by their logs, and labelled as ratios. A line marks no effect. */
function effectAxis({ title, is_ratio }, effects, plotWidth) {
  const [low, high] = extent([0, ...effects]);
  const spare = 0.08 * (high - low || 1);
  const settings = { zeroline: true, zerolinecolor: GREY, range: [low - spare, high + spare], tickangle: 0 };
  if (is_ratio) Object.assign(settings, labelledRatios(settings.range, plotWidth));
  return axis(title, plotWidth + 70, settings);
}

/** Each entry is an estimate with a `label`, a `hover` text and a `mark`, and may have a `row` to choose. */
function forest(along, entries, width) {
  const room = Math.floor((0.5 * width) / LABEL_WIDTH);
  const longest = Math.min(room, Math.max(...entries.map((entry) => entry.label.name.length)));
  const plotWidth = width - MARGIN.r - Math.max(MARGIN.l, 12 + LABEL_WIDTH * longest);
  const ends = entries.flatMap((entry) => [entry.effect, entry.low, entry.high]);
  const xaxis = effectAxis(along, ends, plotWidth);
  const [left, right] = xaxis.range;
  const bars = (lowOf, highOf) =>
    entries.flatMap((entry, y) => [lowOf(entry), highOf(entry), null].map((x) => ({ x, y })));
  const closed = bars(
    ({ low, effect }) => (low === -Infinity ? effect : low),
    ({ high, effect }) => (high === Infinity ? effect : high),
  );
  const open = bars(
    ({ low, effect }) => (low === -Infinity ? left : effect),
    ({ high, effect }) => (high === Infinity ? right : effect),
  );
  const line = { color: "#555555", width: 1.2 };
  const points = entries.map((entry, y) => ({ ...entry, x: entry.effect, y }));
  return {
    height: 80 + 20 * entries.length,
    plotWidth,
    traces: [
      scatter(closed, { mode: "lines", line }),
      scatter(open, { mode: "lines", line: { ...line, dash: "dot" } }),
      ...markedPoints(
        points.filter((point) => isKnown(point.x)),
        10,
      ),
      keyEntry("95% interval", { mode: "lines", line }),
    ],
    layout: {
      xaxis,
      yaxis: labelledAxis(
        entries.map((entry) => labelOf(entry.label, room)),
        { range: [entries.length - 0.4, -0.6] },
      ),
    },
  };
}
