// The charts of alerts and trends. Each is drawn when it first comes into view.

const INK = "var(--ink)", EXPECTED = "var(--expected)", ALARM = "var(--alarm)";
const DETECTORS = { shift: "#1b2430", rank: "#0f9d8f", t2: "#8a4fc0", drift: "#e08a00", rfad: "#2a6fb0" };
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const BAND = 3; // standard deviations

function clock(t, step = 0) {
  if (t > 315e6 && t < 1e10) {
    const text = new Date(t * 1000).toISOString().replace("T", " ");
    return text.slice(...(!step ? [0, 19] : step >= 86400 ? [0, 10] : step >= 21600 ? [5, 16] : [11, step < 60 ? 19 : 16]));
  }
  const whole = Math.round(Math.abs(t)), days = Math.floor(whole / 86400);
  const time = new Date(whole % 86400 * 1000).toISOString().slice(11, 19).replace(/^0/, "");
  return (t < 0 ? "-" : "") + (step >= 86400 ? `${days} d` : days ? `${days} d ${time}` : time);
}

function timeTicks(first, last, count) {
  const step = STEPS.find(seconds => seconds * count >= last - first);
  const ticks = step ? multiples(step, first, last) : roundTicks(first / 86400, last / 86400, count, 1).map(d => d * 86400);
  return ticks.map(t => [t, clock(t, step ?? 86400)]);
}

function keys(parent, entries) {
  for (const [words, tone, shape = ""] of entries) add(parent, "span", { class: `key ${shape}`, style: `--tone:${tone}` }, words);
}

// Lays out a row of figures, then draws them, so that each knows its final width.
function row(parent, least, axis, charts) {
  const grid = add(parent, "div", { class: "grid", style: `--least:${least}px` });
  const figures = charts.map(chart => {
    const figure = add(grid, "figure"), caption = add(figure, "figcaption");
    add(caption, "b", {}, chart.title);
    caption.append(chart.note);
    keys(caption, chart.keys ?? []);
    return figure;
  });
  charts.forEach((chart, i) => plot(figures[i], axis, chart));
}

function about(centres, widths, factor) {
  const edge = sign => centres.map((centre, i) => centre === null || widths[i] === null ? null : centre + sign * factor * widths[i]);
  return [edge(-1), edge(1)];
}

function channelCharts({ name, unit, observed, expected, spread, deviation, limits }, place) {
  const common = { title: name, height: place ? 104 : 164, named: !place };
  const levels = limits.map(y => ({ y, text: `limit ${number(y)}` }));
  const seen = { name: "observed", values: observed, colour: INK };
  if (!deviation?.some(Number.isFinite)) return [{ ...common, note: unit, levels, lines: [seen] }];
  const zeros = deviation.map((_, i) => spread[i] === null ? null : 0);
  const widths = spread.filter(Number.isFinite).sort((a, b) => a - b), usual = BAND * widths[widths.length >> 1];
  return [{
    ...common, note: unit, levels, band: about(expected, spread, BAND),
    range: extent([observed, ...about(expected, expected.map(() => usual), 1)]),
    lines: [{ name: "expected", values: expected, colour: EXPECTED }, seen],
  }, {
    ...common, note: `observed less expected${unit && ", "}${unit}`, band: about(zeros, spread, BAND),
    range: extent([deviation, [-usual, usual]]),
    lines: [{ values: zeros, colour: EXPECTED }, { name: "deviation", values: deviation, colour: INK }],
  }];
}

function drawAlert(parent, { t, idle, channels, conditions, scores, onset, raised }) {
  const axis = {
    range: [t[0], Math.max(t.at(-1), raised + (raised - t[0]) / 8)], // leaves room for the label
    x: t, idle, cursors: [], label: i => clock(t[i]), ticks: count => timeTicks(t[0], t.at(-1), count),
    marks: [{ x: onset, style: "mark dashed", text: "onset", anchor: "end" }, { x: raised, style: "mark", text: "raised", anchor: "start" }],
  };
  keys(add(parent, "div", { class: "legend" }), [
    ["observed", INK], ["expected", EXPECTED], [`healthy band, ±${BAND} σ`, "var(--band)", "area"],
    ...(idle.includes(1) ? [["not judged", "#1b243018", "area"]] : []),
  ]);
  channels.forEach((channel, place) => row(parent, 300, axis, channelCharts(channel, place)));
  const lines = Object.entries(scores).map(([name, values]) => ({ name, values, colour: DETECTORS[name] }));
  const peak = Math.max(2, extent(lines.map(line => line.values))[1]);
  if (lines.length) row(parent, 300, axis, [{
    title: "Detectors", note: "score ÷ threshold", keys: lines.map(line => [line.name, line.colour]), lines, height: 130,
    range: [0, peak], scale: Math.log1p, ticks: [0, 1, 3, 10, 30, 100, 300].filter(y => y <= peak), levels: [{ y: 1, text: "threshold" }],
  }]);
  row(parent, 160, axis, conditions.map(({ name, unit, observed }) => (
    { title: name, note: unit, height: 76, lines: [{ name, values: observed, colour: "var(--soft)" }] })));
}

function drawTrend(parent, { flight, labels, resets, channels }) {
  const last = flight.at(-1), axis = {
    x: flight, range: [0.5, last + 0.5], cursors: [], label: i => `Flight ${flight[i]}: ${labels[i]}`,
    ticks: count => roundTicks(1, last, count * 2, 1).map(n => [n, n]),
    marks: resets.map(([n]) => ({ x: n - 0.5, style: "reset" })),
  };
  keys(add(parent, "div", { class: "legend" }), [
    ["a flight", INK, "dot"], ["an alert named this channel", ALARM, "dot"],
    ...(resets.length ? [["maintenance reset", "var(--good)"]] : []),
  ]);
  row(parent, 240, axis, channels.map(({ name, unit, deviation, residual, alerted }) => {
    const size = values => values.reduce((sum, value) => sum + Math.abs(value), 0);
    const spread = size(deviation) / size(residual) || 0, zeros = flight.map(() => 0);
    const dots = alerted.map(hit => hit ? { r: 3.5, fill: ALARM } : flight.length <= 60 && { r: 2, fill: INK });
    return {
      title: name, note: unit, height: 110, band: about(zeros, flight.map(() => spread), 1),
      range: extent([deviation, [-2 * spread, 2 * spread]]),
      lines: [{ values: zeros, colour: EXPECTED }, { name: "deviation", values: deviation, colour: INK, dots }],
    };
  }));
}

function draw(parent) {
  watcher.unobserve(parent);
  if (parent.children.length > 1) return;
  const data = JSON.parse(parent.firstElementChild.textContent);
  ({ alert: drawAlert, trend: drawTrend })[parent.dataset.draw](parent, data);
}

const watcher = new IntersectionObserver(
  entries => entries.forEach(entry => entry.isIntersecting && entry.target.closest("[open]") && draw(entry.target)),
  { rootMargin: "400px" },
);
for (const details of document.querySelectorAll("details")) {
  const charts = details.querySelector(".charts");
  const watch = () => details.open ? watcher.observe(charts) : watcher.unobserve(charts);
  if (!charts) continue;
  details.ontoggle = watch;
  watch();
}
addEventListener("beforeprint", () => document.querySelectorAll("[open] .charts").forEach(draw));
addEventListener("hashchange", () => document.getElementById(location.hash.slice(1))?.setAttribute("open", ""));
