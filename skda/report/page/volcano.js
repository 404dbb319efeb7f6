// The volcano plot, with the names of its leading taxa.

const VOLCANO_HEIGHT = 370;
const MOST_NAMED = 6;
const MOST_AVOIDED = 300;
/** The places that are tried for a name, along each side of the plot. */
const GRID = 30;
/** What it costs to cover a point or another name, against moving one pixel further from the named point. */
const POINT_COST = 60;
const NAME_COST = 1e4;
/** And for a step of the line to the point to cross another name. */
const CROSSING_COST = 40;
const LEADER_STEPS = 12;
/** A taxon that has no better place than this stays unnamed. */
const HIGHEST_COST = 55;

function overlap(box, other) {
  return ["x", "y"].every((side) => Math.abs(box[side] - other[side]) < box.half[side] + other.half[side]);
}

/** Dots along the line from a point to its name. */
function leaderOf(point, name) {
  return Array.from({ length: LEADER_STEPS }, (_, k) => ({
    x: point.x + ((name.x - point.x) * k) / LEADER_STEPS,
    y: point.y + ((name.y - point.y) * k) / LEADER_STEPS,
    half: { x: 0, y: 0 },
  }));
}

/** In pixels: a box of twice `half` for a name, near its `point` and clear of the `dots` and the other `names`. */
function placeName(point, half, area, dots, names) {
  const count = (boxes, box) => boxes.filter((other) => overlap(box, other)).length;
  let best = { cost: HIGHEST_COST };
  for (let k = 0; k < GRID * GRID; k++) {
    const x = half.x + ((k % GRID) / (GRID - 1)) * (area.x - 2 * half.x);
    const y = half.y + (Math.floor(k / GRID) / (GRID - 1)) * (area.y - 2 * half.y);
    const box = { x, y, half, cost: Math.hypot(Math.max(0, Math.abs(x - point.x) - half.x), y - point.y) };
    if (box.cost >= best.cost) continue;
    box.cost += POINT_COST * count(dots, box) + NAME_COST * count(names, box);
    for (const dot of leaderOf(point, box)) box.cost += CROSSING_COST * count(names, dot);
    if (box.cost < best.cost) best = box;
  }
  return best.half ? best : null;
}

/** Annotations for the first significant points. `area` is the plot's size in pixels. */
function namePoints(points, threshold, { xaxis, yaxis }, area) {
  const along = (value, [low, high]) => (value - low) / (high - low);
  const inPixels = ({ x, y }) => ({ x: area.x * along(x, xaxis.range), y: area.y * along(y, yaxis.range) });
  const dots = points.slice(0, MOST_AVOIDED).map((point) => ({ ...inPixels(point), half: { x: 5, y: 5 } }));
  dots.push({ x: area.x / 2, y: inPixels({ y: threshold }).y, half: { x: area.x, y: 0 } });
  const names = [];
  const room = Math.floor((0.6 * area.x) / LABEL_WIDTH);
  const named = points.filter((point) => point.row.significant).slice(0, MOST_NAMED);
  return named.flatMap((point) => {
    const { taxon } = point.row;
    const half = { x: (LABEL_WIDTH * Math.min(room, taxon.name.length)) / 2 + 2, y: 8 };
    const from = inPixels(point);
    const centre = placeName(from, half, area, dots, names);
    if (!centre) return [];
    names.push(centre);
    dots.push(...leaderOf(from, centre));
    const leader = { arrowhead: 0, arrowwidth: 0.6, arrowcolor: "#555555", standoff: 3, borderpad: 0 };
    const offset = { ax: centre.x - from.x, ay: from.y - centre.y };
    return { x: point.x, y: point.y, text: labelOf(taxon, room), font: { size: 11 }, ...leader, ...offset };
  });
}

/** Its height is the q-value, so that one line parts the hits from the others under any correction. */
function volcano(study, test, chosen, width) {
  const rows = test.rows.filter((row) => row.tested && isKnown(row.effect));
  if (!rows.length) return null;
  const letter = study.corrected ? "q" : "p";
  const points = rows.map((row) => ({
    x: row.effect,
    y: evidence(row[`${letter}value`]),
    row,
    mark: markOf(row),
    status: row.effect_status,
    // Only the points that are drawn need their words.
    get hover() {
      return hoverWords(study, row);
    },
  }));
  const area = { x: width - MARGIN.l - MARGIN.r, y: VOLCANO_HEIGHT - MARGIN.b - 10 };
  const threshold = evidence(study.alpha);
  const top = extent([threshold, ...points.map((point) => point.y)])[1];
  const headroom = rows.some((row) => row.significant) ? 1.25 : 1.08;
  const effects = rows.map((row) => row.effect);
  const axes = {
    xaxis: effectAxis(test.axis, effects, area.x),
    yaxis: axis(`−log₁₀ ${letter}`, 400, { range: [-0.03 * top, headroom * top] }),
  };
  const level = scatter(
    axes.xaxis.range.map((x) => ({ x, y: threshold })),
    { name: `${letter} = ${study.alpha}`, mode: "lines", line: { color: "#555555", width: 1, dash: "dash" } },
  );
  const ring = { marker: { symbol: "circle-open", size: 17, color: INK } };
  return {
    title: "Effect and evidence of each tested taxon",
    subtitle: test.title,
    caption:
      "The higher a point, the stronger the evidence. Choose one to see its taxon; a ring marks the chosen one. " +
      "A taxon can be significant with a small effect, if its presence or its spread changes.",
    height: VOLCANO_HEIGHT,
    traces: [...markedPoints(points, 9, true), level],
    onScreen: points.filter((point) => point.row === chosen).map(({ x, y }) => scatter([{ x, y }], ring)),
    layout: { ...axes, annotations: namePoints(points, threshold, axes, area) },
  };
}
