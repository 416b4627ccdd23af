// A quick chart of a result: bars for categories, a line for times and numbers.

import { fill, h, svg } from "../lib/dom.js";
import { count, isNumeric, isTemporal, short } from "../lib/format.js";
import { empty, field, select } from "./widgets.js";

const MOST_BARS = 100;
const MARGIN = { left: 60, right: 28, top: 14, bottom: 30 };

export function chart({ columns, rows }) {
  const all = columns.map(({ name }, place) => [place, name]);
  const numeric = all.filter(([place]) => isNumeric(columns[place].type));
  if (!numeric.length || !rows.length) {
    return empty("chart", "Nothing to chart", h("p", null, "A chart needs a row, and a column of numbers."));
  }
  const x = Math.max(
    0,
    columns.findIndex(({ type }) => !isNumeric(type)),
  );
  const isSeries = isTemporal(columns[x].type) || (isNumeric(columns[x].type) && rows.length > 30);
  const choice = { kind: isSeries ? "line" : "bars", x, y: numeric.at(-1)[0] };
  const plot = h("div.plot");
  const note = h("span.note");

  function draw() {
    const place = placer(columns[choice.x].type);
    const points = rows
      .map((row, index) => ({ label: row[choice.x] ?? "NULL", text: row[choice.y], index }))
      .map((point) => ({ ...point, x: choice.kind === "line" ? place(point) : 0, y: parseFloat(point.text) }))
      .filter(({ x, y }) => Number.isFinite(x) && Number.isFinite(y));
    const shown = choice.kind === "bars" ? points.slice(0, MOST_BARS) : points.sort((a, b) => a.x - b.x);
    fill(note, shown.length < rows.length && `Shows ${count(shown.length)} of ${count(rows.length)} rows.`);
    if (!shown.length) fill(plot, empty("chart", "No row has both values"));
    else fill(plot, choice.kind === "bars" ? bars(shown) : line(shown, plot.clientWidth, plot.clientHeight));
  }

  function control(label, key, options) {
    const onchange = (value) => {
      choice[key] = value;
      draw();
    };
    return field(label, select(label, options, choice[key], onchange));
  }

  new ResizeObserver(draw).observe(plot);
  const kinds = Object.entries({ bars: "Bars", line: "Line" });
  const controls = [control("Kind", "kind", kinds), control("Value", "y", numeric), control("By", "x", all), note];
  return h("div.chart", null, h("div.row.chart-controls", null, controls), plot);
}

function placer(type) {
  if (isNumeric(type)) return ({ label }) => Number(label);
  if (!isTemporal(type)) return ({ index }) => index;
  return ({ label }) => Date.parse(label.length > 10 ? label.replace(" ", "T").replace(/[+-]\d\d$/, "$&:00") : label);
}

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function bars(points) {
  const [low, high] = extent([0, ...points.map(({ y }) => y)]);
  const percent = (value) => `${(100 * value) / (high - low || 1)}%`;
  const bar = ({ label, text, y }) => [
    h("span.clip", { title: label }, label),
    h(
      "div",
      null,
      h("div.bar", { style: { "margin-left": percent(Math.min(y, 0) - low), width: percent(Math.abs(y)) } }),
    ),
    h("span.number", { title: text }, short(y)),
  ];
  return h("div.bars", { role: "figure", "aria-label": "Bar chart" }, points.map(bar));
}

/** Round values that span the range. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((times) => times * unit >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}

function line(points, width, height) {
  const levels = ticks(...extent([0, ...points.map(({ y }) => y)]));
  const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
  const toX = scale(points[0].x, points.at(-1).x, MARGIN.left, width - MARGIN.right);
  const toY = scale(levels[0], levels.at(-1), height - MARGIN.bottom, MARGIN.top);
  const nearest = (pixel) => points.reduce((a, b) => (Math.abs(toX(b.x) - pixel) < Math.abs(toX(a.x) - pixel) ? b : a));
  const path = points.map(({ x, y }) => `${toX(x).toFixed(1)} ${toY(y).toFixed(1)}`).join("L");
  const labelCount = Math.max(2, Math.floor(width / (60 + 9 * Math.min(points[0].label.length, 24))));
  const labelled = new Set(
    Array.from({ length: labelCount }, (_, i) =>
      nearest(MARGIN.left + (i * (width - MARGIN.left - MARGIN.right)) / (labelCount - 1)),
    ),
  );
  const anchor = (point) => (point === points[0] ? "start" : point === points.at(-1) ? "end" : "middle");

  const marker = svg("g");
  const onpointermove = (event) => {
    const { x, y, label, text } = nearest(event.offsetX);
    const side = toX(x) > width / 2 ? { dx: -10, "text-anchor": "end" } : { dx: 10 };
    const tip = svg("text.tip", { x: toX(x), y: Math.max(toY(y) - 10, 14), ...side }, `${label}: ${text}`);
    fill(marker, svg("circle", { cx: toX(x), cy: toY(y), r: 4 }), tip);
  };
  return svg(
    "svg.line",
    { width, height, role: "img", "aria-label": "Line chart", onpointermove, onpointerleave: () => fill(marker) },
    levels.map((level) => [
      svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: toY(level), y2: toY(level) }),
      svg("text", { x: MARGIN.left - 10, y: toY(level) + 4, "text-anchor": "end" }, short(level)),
    ]),
    [...labelled].map((point) =>
      svg("text", { x: toX(point.x), y: height - 9, "text-anchor": anchor(point) }, point.label.slice(0, 24)),
    ),
    svg("path.area", { d: `M${toX(points[0].x)} ${toY(0)}L${path}V${toY(0)}z` }),
    svg("path.stroke", { d: `M${path}h0` }),
    marker,
  );
}
