"use strict";
// Line charts in SVG. Text from the logs is only ever set as text.

function add(parent, tag, attributes = {}, text = "") {
  const svg = tag === "svg" || parent instanceof SVGElement;
  const node = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function number(value) {
  if (value === null) return "–";
  return value.toLocaleString("en", { maximumSignificantDigits: 5 }).replace("-", "−");
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: Math.min(count, 20) }, (_, i) => (first + i) * step || 0);
}

function roundTicks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least), power = 10 ** Math.floor(Math.log10(rough));
  return multiples(power * [1, 2, 5, 10].find(factor => factor * power >= rough), low, high);
}

function extent(lists) {
  const values = lists.flat().filter(Number.isFinite);
  if (!values.length) return [0, 1];
  const low = Math.min(...values), high = Math.max(...values);
  const margin = (high - low) * 0.08 || Math.abs(high) * 0.01 || 1;
  return [low - margin, high + margin];
}

// Stretches of consecutive places that pass a test.
function runs(count, test) {
  const found = [];
  for (let i = 0; i < count; i++) {
    if (!test(i)) continue;
    if (found.at(-1)?.at(-1) === i - 1) found.at(-1).push(i);
    else found.push([i]);
  }
  return found;
}

// `axis` is shared by the charts of a group, which move their cursors together:
//   x, ticks(count) -> [[x, text]], label(i), marks: [{x, style, text}], idle, cursors.
// `chart` has height, lines: [{name, values, colour, dots}], and may have band: [lows, highs],
//   levels: [{y, text}], range, ticks, scale (applied to y), and named (to label the marks).
function plot(figure, axis, chart) {
  const width = figure.clientWidth || 400, { height, lines, band, levels = [], scale = y => y } = chart;
  const left = 44, right = width - 8, top = chart.named ? 14 : 4, bottom = height - 18;
  const [low, high] = chart.range ?? extent([...lines.map(line => line.values), ...(band ?? [])]);
  const [first, last] = axis.range ?? [axis.x[0], axis.x.at(-1)];
  const X = x => +(left + (right - left) * (x - first) / (last - first || 1)).toFixed(1);
  const Y = y => +(bottom - (bottom - top) *
    (scale(Math.min(Math.max(y, low), high)) - scale(low)) / (scale(high) - scale(low))).toFixed(1);
  const through = (run, values) => run.map(i => `${X(axis.x[i])},${Y(values[i])}`).join(" ");
  const svg = add(figure, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": figure.textContent });
  const path = (style, d, more = {}) => add(svg, "path", { class: style, d, ...more });
  const text = (x, y, anchor, words, style = "") => add(svg, "text", { x, y, "text-anchor": anchor, class: style }, words);

  for (const y of chart.ticks ?? roundTicks(low, high, Math.max(height / 28, 3.5))) {
    path("rule", `M${left},${Y(y)}H${right}`);
    text(left - 5, Y(y) + 3.5, "end", number(y));
  }
  for (const [x, words] of axis.ticks((right - left) / 80)) {
    path("rule", `M${X(x)},${top}V${bottom}`);
    text(X(x), height - 4, X(x) > width - 24 ? "end" : "middle", words);
  }
  for (const run of runs(axis.x.length, i => axis.idle?.[i])) {
    path("idle", `M${X(axis.x[run[0]])},${top}V${bottom}H${X(axis.x[run.at(-1)])}V${top}`);
  }
  for (const run of band ? runs(axis.x.length, i => band[0][i] !== null) : []) {
    path("band", `M${through(run, band[0])} ${through([...run].reverse(), band[1])}`);
  }
  for (const level of levels.filter(({ y }) => y >= low && y <= high)) {
    path("limit", `M${left},${Y(level.y)}H${right}`);
    text(left + 4, Y(level.y) - 3, "start", level.text, "limit");
  }
  for (const mark of axis.marks.filter(({ x }) => x >= first && x <= last)) {
    path(mark.style, `M${X(mark.x)},${top}V${bottom}`);
    if (chart.named) text(X(mark.x) + (mark.anchor === "end" ? -3 : 3), 10, mark.anchor, mark.text, "mark");
  }
  for (const { values, colour, dots } of lines) {
    const stretches = runs(values.length, i => values[i] !== null);
    path("line", stretches.map(run => `M${through(run, values)}h0`).join(""), { stroke: colour, "stroke-width": 1.3 });
    dots?.forEach((dot, i) => {
      if (dot && values[i] !== null) add(svg, "circle", { cx: X(axis.x[i]), cy: Y(values[i]), ...dot });
    });
  }

  const cursor = path("cursor", ""), tip = document.getElementById("tip");
  axis.cursors.push(i => cursor.setAttribute("d", i < 0 ? "" : `M${X(axis.x[i])},${top}V${bottom}`));
  svg.onpointermove = ({ clientX, clientY }) => {
    const box = svg.getBoundingClientRect(), at = (clientX - box.left) * width / box.width;
    const distances = axis.x.map(x => Math.abs(X(x) - at)), i = distances.indexOf(Math.min(...distances));
    axis.cursors.forEach(move => move(i));
    const readings = lines.filter(line => line.name).map(line => `${line.name}: ${number(line.values[i])}`);
    tip.textContent = [axis.label(i), ...readings.reverse()].join("\n");
    tip.hidden = false;
    tip.style.left = `${clientX + 14 + tip.offsetWidth > innerWidth ? clientX - 14 - tip.offsetWidth : clientX + 14}px`;
    tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight)}px`;
  };
  svg.onpointerleave = () => {
    axis.cursors.forEach(move => move(-1));
    tip.hidden = true;
  };
}
