// One taxon's value in each sample: how samples are grouped, and the figures of abundance.

const MOST_NUMBERED_GROUPS = 6;
const MOST_BINS = 8;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;
const MEAN_MARKER = { symbol: "diamond", size: 9, color: "white", line: { color: INK, width: 1.3 } };

function mean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function ascending(values) {
  return Float64Array.from(values).sort();
}

function quantile(sorted, level) {
  return sorted[Math.max(0, Math.ceil(level * sorted.length) - 1)];
}

/** The members that share a key, in the order of the keys, which are numbers. */
function groupedBy(members, keyOfMember) {
  const groups = new Map();
  for (const member of members) {
    const key = keyOfMember(member);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(member);
  }
  return [...groups].sort((a, b) => a[0] - b[0]).map(([, group]) => group);
}

/** Up to `count` bins of equal size, in rising order of a number. Ties stay together. */
function cut(members, numberOf, count) {
  const sorted = ascending(members.map(numberOf));
  const ends = Array.from({ length: count }, (_, k) => quantile(sorted, (k + 1) / count));
  return groupedBy(members, (member) => ends.findIndex((end) => numberOf(member) <= end));
}

/** The samples that a test analysed, each with its place `k` in the columns, and the taxon's `value`. */
function samplesOf(study, row) {
  const values = abundancesOf(study, row.taxon);
  const { analysed } = study.samples.designs[row.test.design];
  return values?.map((value, k) => ({ k, value })).filter(({ k, value }) => analysed[k] && isKnown(value));
}

function columnsOf(study, test) {
  return study.samples.designs[test.design].columns;
}

function isContinuous(column, samples) {
  return !column.levels && new Set(samples.map(({ k }) => column.numbers[k])).size > MOST_NUMBERED_GROUPS;
}

function numberWords(column, number) {
  return column.dates ? new Date(number * 864e5).toISOString().slice(0, 10) : rounded(number, 4);
}

/** Groups are {label, samples}: a column's levels or few values, or else its thirds. */
function groupsBy(column, samples) {
  if (column.levels) {
    const groups = groupedBy(samples, ({ k }) => column.codes[k]);
    return groups.map((members) => ({ label: valueAt(column, members[0].k), samples: members }));
  }
  const numberOf = ({ k }) => column.numbers[k];
  const groups = isContinuous(column, samples) ? cut(samples, numberOf, 3) : groupedBy(samples, numberOf);
  return groups.map((members) => {
    const ends = new Set(extent(members.map(numberOf)).map((number) => numberWords(column, number)));
    return { label: `${column.name} ${[...ends].join(" to ")}`, samples: members };
  });
}

/** For an interaction, each group of its first column is split by the second. */
function crossedGroups(columns, samples) {
  const outer = groupsBy(columns[0], samples);
  if (columns.length === 1) return outer.map((group, k) => ({ ...group, colour: colourOf(k) }));
  const inner = groupsBy(columns[1], samples);
  return outer.flatMap((first, k) => {
    const members = new Set(first.samples);
    const cells = inner.map((second) => ({
      label: `${first.label}, ${second.label}`,
      samples: second.samples.filter((sample) => members.has(sample)),
      colour: colourOf(k),
    }));
    return cells.filter((cell) => cell.samples.length);
  });
}

function abundanceWords(study, value) {
  return study.samples.is_relative ? `${rounded(100 * value)}%` : rounded(value);
}

/** A log scale with room for zeros under it: `place` gives a value's height. */
function abundanceScale(study, samples, mostTicks = 7) {
  const positive = samples.map((sample) => sample.value).filter((value) => value > 0);
  const [low, high] = positive.length ? extent(positive).map(Math.log10) : [-1, 0];
  const bottom = Math.floor(low);
  const top = Math.max(high, bottom + 1);
  const zero = bottom - (top - bottom) / mostTicks;
  const step = Math.ceil((top - bottom) / mostTicks);
  const powers = Array.from({ length: Math.floor((top - bottom) / step) + 1 }, (_, k) => bottom + k * step);
  return {
    place: (value) => (value > 0 ? Math.max(zero, Math.log10(value)) : zero),
    axis: axis(study.samples.unit, 330, {
      tickvals: [zero, ...powers],
      ticktext: ["0", ...powers.map((power) => abundanceWords(study, 10 ** power))],
      range: [zero - 0.05 * (top - zero), top + 0.05 * (top - zero)],
    }),
  };
}

function sampleMarker(color, count) {
  return { color, size: count > 300 ? 4 : 6, opacity: count > 300 ? 0.45 : 0.7 };
}

function meanPoint(study, scale, x, samples) {
  const average = mean(samples.map((sample) => sample.value));
  return { x, y: scale.place(average), hover: `mean ${abundanceWords(study, average)}` };
}

function boxTraces(study, scale, group, x, count) {
  const heights = ascending(group.samples.map((sample) => scale.place(sample.value)));
  // The golden ratio spreads points evenly, and needs no random numbers.
  const points = Array.from(heights, (y, k) => ({ x: x + 0.55 * (((0.5 + k * GOLDEN_RATIO) % 1) - 0.5), y }));
  const levels = { lowerfence: 0.05, q1: 0.25, median: 0.5, q3: 0.75, upperfence: 0.95 };
  const box = Object.fromEntries(
    Object.entries(levels).map(([name, level]) => [name, [quantile(heights, level)]]),
  );
  const style = {
    fillcolor: "rgba(0,0,0,0)",
    line: { color: INK, width: 1.2 },
    width: 0.65,
    whiskerwidth: 0,
  };
  return [
    scatter(withoutOverlap(points), { marker: sampleMarker(group.colour, count) }),
    { type: "box", x: [x], ...box, ...style, hoverinfo: "skip", showlegend: false },
    scatter([meanPoint(study, scale, x, group.samples)], { marker: MEAN_MARKER }),
  ];
}

function boxPlot(study, row, samples, width) {
  const columns = columnsOf(study, row.test).slice(0, 2);
  const groups = crossedGroups(columns, samples);
  const scale = abundanceScale(study, samples);
  const room = Math.floor((width - 90) / groups.length / CHARACTER_WIDTH) - 2;
  const labels = groups.map(({ label, samples: members }) => {
    const found = `${members.filter((sample) => sample.value > 0).length} of ${members.length}`;
    return room < 10 ? `${literal(shortened(label, 28))} (${found})` : `${wrapped(label, room)}<br>${found}`;
  });
  const title = `${columns.map((column) => column.name).join(" and ")} (samples with the taxon, of all)`;
  const ticks = { tickvals: groups.map((_, k) => k), ticktext: labels, tickangle: room < 10 ? -45 : 0 };
  return {
    ...taxonHeading(study, row),
    caption:
      "A point is a sample, not adjusted for covariates. Boxes hold the middle half, zeros included, and " +
      `whiskers 90%. Diamonds are means.${row.cohorts.length ? " All cohorts are drawn together." : ""}`,
    height: room < 10 ? 400 : 330,
    traces: [
      ...groups.flatMap((group, x) => boxTraces(study, scale, group, x, samples.length)),
      keyEntry("sample", { marker: { color: GREY } }),
      keyEntry("mean", { marker: MEAN_MARKER }),
      keyEntry("quartiles", { marker: { symbol: "square-open", size: 11, color: INK } }),
      keyEntry("5% to 95%", { marker: { symbol: "line-ns-open", size: 9, color: INK } }),
    ],
    layout: {
      xaxis: axis(title, width, { ...ticks, range: [-0.6, groups.length - 0.4] }),
      yaxis: scale.axis,
    },
  };
}

/** An axis for a column of numbers, dates or ordered labels: `place` gives a number's position. */
function numberScale(column, width) {
  if (column.dates)
    return { place: (days) => days * 864e5, axis: axis(column.name, width, { type: "date" }) };
  const labelled = (column.ticks ?? []).filter((_, k, all) => k % Math.ceil(all.length / 12) === 0);
  const ticks = {
    tickvals: labelled.map(([at]) => at),
    ticktext: labelled.map(([, label]) => literal(label)),
  };
  return { place: (number) => number, axis: axis(column.name, width, labelled.length ? ticks : {}) };
}

/** The mean abundance at each value of a column or, if there are many, in bins of equal size. */
function meansAlong(study, scale, xOf, samples) {
  const isFew = new Set(samples.map(xOf)).size <= 1.5 * MOST_BINS;
  const count = Math.max(2, Math.min(MOST_BINS, Math.floor(samples.length / 8)));
  const parts = isFew ? groupedBy(samples, xOf) : cut(samples, xOf, count);
  return parts.map((part) => meanPoint(study, scale, quantile(ascending(part.map(xOf)), 0.5), part));
}

/** A variable without negative values whose median lies in the lowest tenth of its range is shown on a log scale. */
function isSkewed(numbers) {
  const sorted = ascending(numbers);
  return sorted[0] >= 0 && quantile(sorted, 0.5) - sorted[0] < 0.1 * (sorted.at(-1) - sorted[0]);
}

function scatterPlot(study, row, samples, width) {
  const [column] = columnsOf(study, row.test);
  const along = numberScale(column, width);
  const scale = abundanceScale(study, samples);
  const numbers = samples.map(({ k }) => column.numbers[k]);
  const isLog = !column.dates && isSkewed(numbers);
  const least = isLog ? extent(numbers.filter((number) => number > 0))[0] / 2 : -Infinity;
  const xOf = ({ k }) => along.place(Math.max(column.numbers[k], least));
  const zeros = isLog && numbers.includes(0) ? ` Zeros of ${column.name} stand at the far left.` : "";
  const points = samples.map((sample) => ({ x: xOf(sample), y: scale.place(sample.value) }));
  const means = meansAlong(study, scale, xOf, samples);
  return {
    ...taxonHeading(study, row),
    caption: `A point is a sample, not adjusted for covariates. Diamonds are the means of bins of equal size.${zeros}`,
    height: 330,
    traces: [
      scatter(isLog ? points : withoutOverlap(points), {
        name: "sample",
        marker: sampleMarker(COLOURS[0], samples.length),
      }),
      scatter(means, {
        name: "mean of a bin",
        mode: "lines+markers",
        marker: MEAN_MARKER,
        line: { color: INK, width: 1.2 },
      }),
    ],
    layout: { xaxis: isLog ? { ...along.axis, type: "log", dtick: 1 } : along.axis, yaxis: scale.axis },
  };
}

function abundancePlot(study, row, samples, width) {
  const columns = columnsOf(study, row.test);
  if (!columns.length) return null;
  const plot = columns.length === 1 && isContinuous(columns[0], samples) ? scatterPlot : boxPlot;
  return plot(study, row, samples, width);
}
