// One taxon over time.

/** So few subjects get a panel each, unless colour tells them apart. Means would jump between them. */
const MOST_PANELS = 9;
const PANEL_HEIGHT = 105;
const SHADE_OPACITY = 0.25;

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

/** The stretches of a course that lie in a group. Each ends halfway to the next sample outside it. */
function stretchesIn(course, group, xOf) {
  const members = new Set(group.samples);
  const halfway = (k, other) => (xOf(course[k]) + xOf(course[other] ?? course[k])) / 2;
  const stretches = [];
  course.forEach((sample, k) => {
    if (!members.has(sample)) return;
    if (!members.has(course[k - 1])) stretches.push({ x0: halfway(k, k - 1) });
    stretches.at(-1).x1 = halfway(k, k + 1);
  });
  return stretches;
}

/** A panel for each subject, shaded where its samples are in another group than the first. */
function subjectPanels({ courses, groups, xOf, pointOf, along, scale }) {
  const layout = { shapes: [], annotations: [] };
  const shaded = groups.slice(1);
  const traces = courses.map((unsorted, k) => {
    const course = unsorted.toSorted((a, b) => xOf(a) - xOf(b));
    const number = k ? k + 1 : "";
    const domain = [1 - (k + 1) / courses.length, 1 - (k + 0.2) / courses.length];
    const title = k === Math.floor((courses.length - 1) / 2) ? scale.axis.title : undefined;
    layout[`yaxis${number}`] = { ...scale.axis, domain, title, tickfont: { size: 11 } };
    layout.xaxis = { ...along.axis, anchor: `y${number}` };
    const inPanel = { yref: `y${number} domain` };
    if (courses.length > 1) {
      const corner = { xref: "paper", x: 0, y: 1, xanchor: "left", yanchor: "bottom", showarrow: false };
      layout.annotations.push({ text: `Subject ${k + 1}`, ...inPanel, ...corner });
    }
    shaded.forEach((group, place) => {
      const shade = {
        fillcolor: colourOf(place + 1),
        opacity: SHADE_OPACITY,
        line: { width: 0 },
        layer: "below",
      };
      const stretches = stretchesIn(course, group, xOf);
      layout.shapes.push(...stretches.map((ends) => ({ ...ends, ...inPanel, y0: 0, y1: 1, ...shade })));
    });
    const style = { line: { color: INK, width: 1 }, marker: { size: 4 } };
    return scatter(course.map(pointOf), { mode: "lines+markers", yaxis: `y${number}`, ...style });
  });
  const key = groups.map((group, k) => {
    const fill = k ? { color: colourOf(k), opacity: 1.5 * SHADE_OPACITY } : { color: "white" };
    const marker = { symbol: "square", size: 13, line: { color: GREY, width: 1 }, ...fill };
    return keyEntry(literal(shortened(group.label, 40)), { marker });
  });
  return {
    caption: `A point is a sample.${courses.length > 1 ? " Subjects are numbered in no particular order." : ""}`,
    height: MARGIN.b + PANEL_HEIGHT * Math.max(2, courses.length),
    traces: shaded.length ? [...traces, ...key] : traces,
    layout,
  };
}

/** All subjects in one panel, in the colour of their group, or grey if that changes. */
function overlaidCourses(study, { courses, groups, byGroup, changing, xOf, pointOf, along, scale }) {
  const opacity = Math.max(0.12, Math.min(0.6, 2.5 / (courses.length + 1) ** 0.7));
  const thin = groups.flatMap((group, k) => [
    courseLines(byGroup[k], pointOf, colourOf(k), opacity),
    scatter(withoutOverlap(group.samples.map(pointOf)), {
      marker: { color: colourOf(k), size: 3, opacity: 0.35 },
    }),
  ]);
  const means = groups.map((group, k) =>
    scatter(meansAlong(study, scale, xOf, group.samples), {
      name: `${literal(shortened(group.label, 36))}, mean`,
      mode: "lines+markers",
      line: { color: colourOf(k), width: 2.5 },
    }),
  );
  const key = courses.length
    ? [keyEntry("one subject", { mode: "lines", line: { color: GREY, width: 0.8 } })]
    : [];
  return {
    caption: "A point is a sample, not adjusted for covariates.",
    height: 320,
    traces: [courseLines(changing, pointOf, GREY, opacity), ...thin, ...means, ...key],
    layout: { xaxis: along.axis, yaxis: scale.axis },
  };
}

function trajectories(study, row, allSamples, width) {
  const { time } = study.samples;
  if (!time || row.test.is_survival) return null;
  const { subjects, columns } = study.samples.designs[row.test.design];
  const samples = allSamples.filter(({ k }) => isKnown(time.numbers[k]));
  const by = columns.find((column) => column.name !== time.name);
  const groups = by ? groupsBy(by, samples) : [{ label: "all samples", samples }];
  const along = numberScale(time, width);
  const xOf = ({ k }) => along.place(time.numbers[k]);

  const groupOf = new Map(groups.flatMap((group) => group.samples.map((sample) => [sample, group])));
  const courses = coursesOf(samples, subjects, xOf);
  const staysIn = (course, group) => course.every((sample) => groupOf.get(sample) === group);
  const byGroup = groups.map((group) => courses.filter((course) => staysIn(course, group)));
  const changing = courses.filter((course) => !staysIn(course, groupOf.get(course[0])));
  const isFew = courses.length > 0 && courses.length <= MOST_PANELS;
  const hasPanels = isFew && (changing.length > 0 || groups.length === 1);

  const scale = abundanceScale(study, samples, hasPanels ? 3 : 7);
  const pointOf = (sample) => ({ x: xOf(sample), y: scale.place(sample.value) });
  const series = { courses, groups, byGroup, changing, xOf, pointOf, along, scale };
  return {
    ...taxonHeading(study, row, " over time"),
    ...(hasPanels ? subjectPanels(series) : overlaidCourses(study, series)),
  };
}
