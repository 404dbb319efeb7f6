// One taxon over time, and the time to an event.

const FEWEST_IN_CURVE = 10;
/** Where subjects change group, fewer than this give no means, which would jump between them. */
const FEWEST_FOR_MEANS = 10;

/** Each subject's samples. Without subjects, samples at distinct times are one series. */
function coursesOf(samples, subjects, xOf) {
  if (subjects) return groupedBy(samples, ({ k }) => subjects[k]);
  return new Set(samples.map(xOf)).size === samples.length ? [samples] : [];
}

function courseLines(courses, pointOf, color, opacity) {
  const gap = { x: null, y: null };
  const points = courses.flatMap((course) => [...course.map(pointOf).sort((a, b) => a.x - b.x), gap]);
  return scatter(points, { mode: "lines", opacity, line: { color, width: 0.8 } });
}

function trajectories(study, row, allSamples, width) {
  const { time } = study.samples;
  if (!time || row.test.is_survival) return null;
  const { subjects, columns } = study.samples.designs[row.test.design];
  const samples = allSamples.filter(({ k }) => isKnown(time.numbers[k]));
  const by = columns.find((column) => column.name !== time.name);
  const groups = by ? groupsBy(by, samples) : [{ label: "all samples", samples }];
  const along = numberScale(time, width);
  const scale = abundanceScale(study, samples);
  const xOf = ({ k }) => along.place(time.numbers[k]);
  const pointOf = (sample) => ({ x: xOf(sample), y: scale.place(sample.value) });

  const groupOf = new Map(groups.flatMap((group) => group.samples.map((sample) => [sample, group])));
  const courses = coursesOf(samples, subjects, xOf);
  const staysIn = (course, group) => course.every((sample) => groupOf.get(sample) === group);
  const changing = courses.filter((course) => !staysIn(course, groupOf.get(course[0])));
  const hasMeans = !changing.length || courses.length >= FEWEST_FOR_MEANS;
  const opacity = Math.max(0.12, Math.min(0.6, 2.5 / (courses.length + 1) ** 0.7));
  const thin = groups.flatMap((group, k) => [
    courseLines(
      courses.filter((course) => staysIn(course, group)),
      pointOf,
      colourOf(k),
      opacity,
    ),
    scatter(withoutOverlap(group.samples.map(pointOf)), {
      marker: { color: colourOf(k), size: hasMeans ? 3 : 5, opacity: hasMeans ? 0.35 : 0.9 },
      ...(hasMeans ? {} : { name: literal(shortened(group.label, 40)) }),
    }),
  ]);
  const means = (hasMeans ? groups : []).map((group, k) =>
    scatter(meansAlong(study, scale, xOf, group.samples), {
      name: literal(shortened(group.label, 40)),
      mode: "lines+markers",
      line: { color: colourOf(k), width: 2.5 },
    }),
  );
  const captions = [
    "A point is a sample.",
    subjects && "A thin line joins those of one subject.",
    hasMeans && "Thick lines are means.",
  ];
  return {
    title: `${row.taxon.name} over time`,
    subtitle: row.test.title,
    caption: captions.filter(Boolean).join(" "),
    height: 350,
    traces: [courseLines(changing, pointOf, GREY, opacity), ...thin, ...means],
    layout: { xaxis: along.axis, yaxis: scale.axis },
  };
}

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
    parts.map((members, k) => ({ label: parts.length === 1 ? "found" : labels[k], samples: members }));
  if (absent.length < Math.min(FEWEST_IN_CURVE, present.length)) {
    const thirds = cut(samples, (sample) => sample.value, 3);
    return named(
      thirds,
      thirds.length === 3 ? ["lowest third", "middle third", "highest third"] : ["lower", "higher"],
    );
  }
  const halves = cut(present, (sample) => sample.value, present.length < 2 * FEWEST_IN_CURVE ? 1 : 2);
  return [
    { label: "not found", samples: absent },
    ...named(halves, ["found, lower half", "found, upper half"]),
  ];
}

function kaplanMeier(study, row, samples, width) {
  const [time, event] = columnsOf(study, row.test);
  const events = event.codes.map((code) => event.levels[code] === "event");
  const colours = [COLOURS[0], COLOURS[4], COLOURS[1]];
  const traces = abundanceGroups(samples).flatMap((group, place) => {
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
  return {
    title: `${row.taxon.name}: Kaplan–Meier curves`,
    subtitle: row.test.title,
    caption:
      "Samples are grouped by their abundance, not adjusted for covariates. A tick is a censored time.",
    height: 380,
    traces,
    layout: {
      xaxis: axis(time.name, width, { rangemode: "tozero" }),
      yaxis: axis("Proportion without the event", 330, { range: [0, 1.03], tickformat: ".0%" }),
    },
  };
}
