// The time to an event, by one taxon's abundance.

const FEWEST_IN_CURVE = 10;

/** Kaplan and Meier's estimate, at each distinct time. */
function survivalCurve(samples, times, events) {
  const curve = [{ x: 0, y: 1, censored: false }];
  let atRisk = samples.length;
  for (const tied of groupedBy(samples, ({ k }) => times[k])) {
    const nEvents = tied.filter(({ k }) => events[k]).length;
    const y = curve.at(-1).y * (1 - nEvents / atRisk);
    curve.push({
      x: times[tied[0].k],
      y,
      censored: nEvents < tied.length,
      hover: `${percent(y)}; ${atRisk} at risk`,
    });
    atRisk -= tied.length;
  }
  return curve;
}

/** Samples without the taxon against halves of the others or, if few lack it, thirds of all. */
function abundanceGroups(samples) {
  const absent = samples.filter((sample) => sample.value === 0);
  const present = samples.filter((sample) => sample.value > 0);
  const named = (parts, labels) =>
    parts.map((members, k) => ({ label: parts.length === 1 ? "present" : labels[k], samples: members }));
  if (absent.length < Math.min(FEWEST_IN_CURVE, present.length)) {
    const thirds = cut(samples, (sample) => sample.value, 3);
    return named(thirds, thirds.length === 3 ? ["low", "middle", "high"] : ["low", "high"]);
  }
  const halves = cut(present, (sample) => sample.value, present.length < 2 * FEWEST_IN_CURVE ? 1 : 2);
  return [{ label: "absent", samples: absent }, ...named(halves, ["low", "high"])];
}

/** A row for each group, of the samples that were still followed without the event at each tick. */
function numbersAtRisk(groups, times, ticks) {
  const cells = groups.flatMap(({ samples }, y) =>
    ticks.map((x) => ({ x, y, count: samples.filter(({ k }) => times[k] >= x).length })),
  );
  const text = cells.map((cell) => cell.count);
  return scatter(cells, { mode: "text", text, textfont: { size: 11 }, yaxis: "y2", cliponaxis: false });
}

function kaplanMeier(study, row, samples, width) {
  const [time, event] = columnsOf(study, row.test);
  const events = event.codes.map((code) => event.levels[code] === "event");
  const colours = [COLOURS[0], COLOURS[4], COLOURS[1]];
  const groups = abundanceGroups(samples);
  const traces = groups.flatMap((group, place) => {
    const curve = survivalCurve(group.samples, time.numbers, events);
    const nEvents = group.samples.filter(({ k }) => events[k]).length;
    const name = `${group.label}: ${counted(nEvents, "event")} in ${group.samples.length}`;
    const marker = { symbol: "line-ns-open", color: colours[place], size: 7 };
    return [
      scatter(curve, {
        name,
        mode: "lines",
        hoverinfo: "text",
        line: { color: colours[place], shape: "hv" },
      }),
      scatter(withoutOverlap(curve.filter((point) => point.censored)), { marker }),
    ];
  });
  const last = extent(samples.map(({ k }) => time.numbers[k]))[1];
  const ticks = roundTicks(0, last, Math.min(8, width / 60));
  const censored = keyEntry("censored", { marker: { symbol: "line-ns-open", color: INK, size: 7 } });
  const corner = { xref: "paper", yref: "y2 domain", x: 0, y: 1, xanchor: "left", yanchor: "bottom" };
  return {
    ...taxonHeading(study, row),
    caption:
      "Kaplan–Meier curves, not adjusted for covariates. Low and high are the halves of the samples that have " +
      "the taxon or, if few lack it, the outer thirds of all.",
    height: 370,
    margin: { b: 10 },
    traces: [...traces, censored, numbersAtRisk(groups, time.numbers, ticks)],
    layout: {
      xaxis: axis(time.name, width, { tickvals: ticks, range: [-0.07 * last, 1.03 * last] }),
      yaxis: axis("Without the event", 330, { domain: [0.38, 1], range: [0, 1.03], tickformat: ".0%" }),
      yaxis2: labelledAxis(
        groups.map((group) => group.label),
        { domain: [0, 0.15], range: [groups.length - 0.5, -0.5], showline: false, ticks: "" },
      ),
      annotations: [{ text: "Number at risk", font: { size: 11 }, showarrow: false, ...corner }],
    },
  };
}
