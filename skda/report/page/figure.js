// What all figures share. A figure is {title, subtitle, caption, height, traces, layout}, drawn by plotly.js.

// Okabe and Ito's palette, whose colours stay distinct under the common kinds of colour blindness.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const GREY = "#999999";
const INK = "#1a1a1a";
const DIRECTION_STYLES = {
  up: { color: COLOURS[1], symbol: "triangle-up" },
  down: { color: COLOURS[0], symbol: "triangle-down" },
  mixed: { color: COLOURS[3], symbol: "square" },
};
const PRINT_WIDTH = 660;
/** Of a character in a title, and in a label, in pixels. */
const CHARACTER_WIDTH = 7;
const LABEL_WIDTH = 6;
const LINE_HEIGHT = 18;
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

function linesOf(text, length) {
  const lines = [""];
  for (const word of text.split(/(?<=[\s_;|])/)) {
    if (lines.at(-1) && (lines.at(-1) + word).trimEnd().length > length) lines.push("");
    lines[lines.length - 1] += shortened(word, Math.max(length, 16));
  }
  return lines.map((line) => literal(line.trimEnd()));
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

function axis(title, width, settings = {}) {
  return {
    title: { text: wrapped(title, (width - 60) / LABEL_WIDTH), font: { size: 12 }, standoff: 8 },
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

/** Round log ratios above 0, about `count` of them up to `reach`. */
function ratioTicks(reach, count) {
  const steps = Array.from({ length: count + 1 }, (_, k) => k + 1);
  const least = reach / (count + 0.5);
  if (least > Math.log(3.5)) return steps.map((k) => k * Math.ceil(least / Math.LN10) * Math.LN10);
  if (least > Math.LN2 || reach > Math.log(20))
    return steps.map((k) => Math.log(3 ** (k % 2) * 10 ** (k >> 1)));
  if (reach > Math.LN2) return steps.map((k) => k * Math.LN2);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
  return steps.map((k) => Math.log1p(k * step));
}

/** An axis of effects that names the direction and the reference. */
function effectAxis(test, effects, width, plotWidth = width) {
  const [low, high] = extent([0, ...effects]);
  const span = high - low || 1;
  const settings = { zeroline: true, zerolinecolor: GREY, range: [low - 0.06 * span, high + 0.06 * span] };
  if (test.is_ratio) {
    const reach = Math.max(-low, high) || 1;
    const ticks = ratioTicks(reach, Math.max(1, Math.floor(((plotWidth / 70) * reach) / span)));
    settings.tickvals = [0, ...ticks, ...ticks.map((tick) => -tick)];
    const label = (tick) => `${rounded(Math.exp(Math.abs(tick)), 8)}×<br>${sideOf(tick)}`;
    settings.ticktext = settings.tickvals.map((tick) => (tick ? label(tick) : "same"));
    settings.tickangle = 0;
  }
  return axis(test.axis, plotWidth, settings);
}

function layoutOf(figure, width) {
  const room = (width - 16) / CHARACTER_WIDTH;
  const title = linesOf(figure.title, room * 0.92).map((line) => `<b>${line}</b>`);
  const lines = [...title, ...linesOf(figure.subtitle, room)];
  const top = 22 + LINE_HEIGHT * lines.length;
  return {
    width,
    height: top + figure.height,
    title: {
      text: lines.join("<br>"),
      font: { size: 13 },
      x: 8 / width,
      y: 1,
      yanchor: "top",
      pad: { t: 22 },
    },
    font: { family: "Helvetica, Arial, sans-serif", size: 12, color: INK },
    margin: { t: top, r: 16, b: 40, l: 50 },
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", x: 0, itemclick: false },
    showlegend: figure.traces.some((trace) => trace.showlegend),
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", font: { color: INK } },
    dragmode: false,
    ...figure.layout,
  };
}

function saveButton(plot, figure, format) {
  const filename = fileName(`${figure.title} ${figure.subtitle}`);
  const { width, height } = plot.layout;
  const scale = format === "png" ? 3 : 1;
  const onclick = () => Plotly.downloadImage(plot, { format, filename, width, height, scale });
  return element("button", { type: "button", onclick }, `Save ${format.toUpperCase()}`);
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
    Plotly.newPlot(plot, figure.traces, layoutOf(figure, width), { displayModeBar: false });
    caption.append(
      element("span", {}, saveButton(plot, figure, "svg"), " ", saveButton(plot, figure, "png")),
    );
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
