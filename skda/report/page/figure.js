// What all figures share. A figure is {title, subtitle, caption, height, traces, layout}, drawn by plotly.js.
// It may have `notes` under its subtitle, and `n_italic` letters at the start of its title.

// Okabe and Ito's palette, whose colours stay distinct under the common kinds of colour blindness.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const GREY = "#999999";
const INK = "#1a1a1a";
const PRINT_WIDTH = 660;
/** A saved figure has this width, or twice it. In a journal's column of 85 mm, its text is then 6 to 7 points. */
const COLUMN_WIDTH = 420;
/** Of a character in a title, in other text and in a label, in pixels. They allow for DejaVu Sans, a wide font. */
const TITLE_WIDTH = 8.4;
const CHARACTER_WIDTH = 6.8;
const LABEL_WIDTH = 6.2;
const MARGIN = { l: 62, r: 16, b: 50 };
const LINE_HEIGHT = 16;
/** Of more points than this, those that hide one another are drawn once. */
const MOST_POINTS = 2500;

function colourOf(k) {
  return COLOURS[k % COLOURS.length];
}

/** plotly.js reads tags in any text. */
function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function shortened(text, length) {
  const half = Math.floor(length / 2);
  return text.length <= length ? text : `${text.slice(0, half)}…${text.slice(1 - half)}`;
}

/** `text` for plotly.js, with its first `nItalic` letters in italics. */
function italicised(text, nItalic = 0) {
  if (nItalic <= 0) return literal(text);
  return `<i>${literal(text.slice(0, nItalic))}</i>${literal(text.slice(nItalic))}`;
}

/** A taxon's name on one line. */
function labelOf({ name, n_italic }, length) {
  return italicised(shortened(name, length), n_italic);
}

function linesOf(text, length, nItalic = 0) {
  const lines = [""];
  for (const word of text.split(/(?<=[ _;|])/)) {
    if (lines.at(-1) && (lines.at(-1) + word).trimEnd().length > length) lines.push("");
    lines[lines.length - 1] += shortened(word, Math.max(length, 16));
  }
  return lines.map((line, k) => italicised(line.trimEnd(), nItalic - lines.slice(0, k).join("").length));
}

function wrapped(text, length) {
  return linesOf(text, length).join("<br>");
}

function extent(values) {
  const known = values.filter(isKnown);
  return [
    known.reduce((a, b) => Math.min(a, b), Infinity),
    known.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

function withoutOverlap(points) {
  if (points.length <= MOST_POINTS) return points;
  const [left, right] = extent(points.map((point) => point.x));
  const [bottom, top] = extent(points.map((point) => point.y));
  const cell = (value, low, high) => Math.round((70 * (value - low)) / (high - low || 1));
  const keyed = points.map((point) => [`${cell(point.x, left, right)} ${cell(point.y, bottom, top)}`, point]);
  return [...new Map(keyed.reverse()).values()];
}

/** Points are {x, y}, with a `hover` text and a `row` that a click chooses, if any. */
function scatter(points, settings) {
  return {
    type: "scatter",
    mode: "markers",
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    hovertext: points.map((point) => wrapped(point.hover ?? "", 50)),
    hoverinfo: points[0]?.hover ? "text" : "skip",
    customdata: points.map((point) => (point.row ? keyOf(point.row) : "")),
    showlegend: "name" in settings,
    ...settings,
  };
}

/** An entry of the key for marks that have no trace of their own. */
function keyEntry(name, settings) {
  return scatter([{ x: null, y: null }], { name, ...settings });
}

function axis(title, width, settings = {}) {
  return {
    title: { text: wrapped(title, (width - 60) / CHARACTER_WIDTH), font: { size: 12 }, standoff: 8 },
    type: "linear",
    automargin: true,
    fixedrange: true,
    showline: true,
    zeroline: false,
    showgrid: false,
    ticks: "outside",
    ...settings,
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

/** Round numbers from `low` to `high`, at most `count` steps apart. */
function roundTicks(low, high, count) {
  const least = (high - low || 1) / count;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
}

/** The top of a figure of one taxon. */
function taxonHeading(study, row, ending = "") {
  const { name, n_italic } = row.taxon;
  return { title: name + ending, n_italic, subtitle: row.test.title, notes: resultLines(study, row) };
}

/** plotly.js sets a key that is too long for one line in columns of equal width. */
function keyHeight(figure, width) {
  const widths = figure.traces
    .filter((each) => each.showlegend)
    .map((each) => 45 + LABEL_WIDTH * each.name.length);
  const room = figure.plotWidth ?? width - MARGIN.l - MARGIN.r;
  if (!widths.length) return 0;
  if (widths.reduce((sum, each) => sum + each) < room) return 30;
  return 11 + 19 * Math.ceil(widths.length / Math.max(1, Math.floor(room / Math.max(...widths))));
}

function layoutOf(figure, width) {
  const title = linesOf(figure.title, (width - 16) / TITLE_WIDTH, figure.n_italic);
  const texts = [figure.subtitle, ...(figure.notes ?? [])];
  const lines = [
    ...title.map((line) => `<b>${line}</b>`),
    ...texts.flatMap((text) => linesOf(text, (width - 16) / CHARACTER_WIDTH)),
  ];
  const top = 22 + LINE_HEIGHT * lines.length;
  const key = keyHeight(figure, width);
  return {
    width,
    height: top + figure.height + key,
    title: {
      text: lines.join("<br>"),
      font: { size: 12 },
      x: 8 / width,
      y: 1,
      yanchor: "top",
      pad: { t: 22 },
    },
    font: { family: "Helvetica, Arial, sans-serif", size: 12, color: INK },
    margin: { ...MARGIN, t: top, ...figure.margin },
    legend: {
      orientation: "h",
      xref: "container",
      x: 0,
      yref: "container",
      y: 0,
      yanchor: "bottom",
      font: { size: 11 },
      itemclick: false,
      itemdoubleclick: false,
    },
    showlegend: key > 0,
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", font: { color: INK } },
    dragmode: false,
    ...figure.layout,
  };
}

/** The figure is drawn anew for a journal's column, without the marks that serve only the screen. */
function saveFigure(make, isWide, format) {
  const width = isWide ? 2 * COLUMN_WIDTH : COLUMN_WIDTH;
  const figure = make(width);
  const layout = layoutOf(figure, width);
  const filename = fileName(`${figure.title} ${figure.subtitle}`);
  const settings = { format, filename, width, height: layout.height, scale: format === "png" ? 4 : 1 };
  Plotly.downloadImage({ data: figure.traces, layout }, settings);
}

/** Fills `box` with figures. Each maker takes a width, and returns a figure or nothing. */
function drawFigures(study, box, makers, isPrint) {
  const width = isPrint ? PRINT_WIDTH : Math.min(box.clientWidth, 860);
  for (const [name, make] of Object.entries(makers)) {
    const figure = make(width);
    if (!figure) continue;
    const plot = element("div", { className: "plot" });
    const caption = element("figcaption", {}, `${figure.caption} `);
    box.append(element("figure", { id: name }, plot, caption));
    const traces = [...figure.traces, ...(isPrint ? [] : (figure.onScreen ?? []))];
    Plotly.newPlot(plot, traces, layoutOf(figure, width), { displayModeBar: false });
    const button = (format) => {
      const onclick = () => saveFigure(make, figure.isWide, format);
      return element("button", { type: "button", onclick }, `Save ${format.toUpperCase()}`);
    };
    caption.append(element("span", {}, button("svg"), " ", button("png")));
    plot.on("plotly_click", ({ points }) => {
      const row = rowAt(study, points[0].customdata ?? "");
      // The click must end before its plot is drawn again.
      if (row) setTimeout(() => choose(row));
    });
  }
}

/** Calls `fill` unless `box` already shows what `key` stands for. Its height holds meanwhile, so nothing jumps. */
function refill(box, key, fill) {
  if (box.dataset.key === key) return;
  box.dataset.key = key;
  box.style.minHeight = `${box.offsetHeight}px`;
  box.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  box.replaceChildren();
  fill();
  box.style.minHeight = "";
}
