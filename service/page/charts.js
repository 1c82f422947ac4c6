// Small SVG charts. They stretch to their box, so their labels are HTML.
import { h } from "./dom.js";

const SIZE = 1000;

const scale = (low, high) => (value) => +((SIZE * (value - low)) / (high - low || 1)).toFixed(1);

const plot = (label, marks) =>
  h("svg.plot", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none", role: "img", "aria-label": label }, marks);

const framed = (title, remark, labels, marks) =>
  h("figure.chart", { key: title },
    h("figcaption", title, " · ", h("span.quiet", remark)), h("div.scale", labels.map((label) => h("span", label))), plot(title, marks));

/** Evenly spaced values, filled down to `low`. */
export function area(label, values, low) {
  const [x, y] = [scale(0, values.length - 1), scale(Math.max(...values), low)];
  const outline = values.map((value, index) => `${x(index)} ${30 + 0.97 * y(Math.max(low, value))}`).join("L");
  return plot(label, values.length > 0 && h("path.area", { d: `M0 ${SIZE}L${outline}L${SIZE} ${SIZE}` }));
}

export function bars(title, remark, counts, format) {
  const [most, width] = [Math.max(...counts), SIZE / counts.length];
  const d = counts.map((number, index) => (number ? `M${index * width} ${SIZE}v${-Math.max(40, (SIZE * number) / most)}h${0.8 * width}V${SIZE}` : ""));
  return framed(title, remark, [format(most), format(0)], h("path.bars", { d: d.join("") }));
}

/** `points` are pairs of time and value within `span`. The scale covers at least `leastRange`, and any `limit` is drawn. */
export function dots(title, remark, points, span, { format, leastRange, limit }) {
  const values = [...points.map(([, value]) => value), ...(limit == null ? [] : [0, limit])];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max(0, leastRange - (most - least)) / 2;
  const [x, y] = [scale(...span), scale(most + margin, least - margin)];
  return framed(title, remark, [format(most + margin), format(least - margin)], [
    limit != null && h("path.limit", { d: `M0 ${y(limit)}H${SIZE}` }),
    h("path.dots", { class: points.length > 300 && "many", d: points.map(([time, value]) => `M${x(time)} ${y(value)}h.01`).join("") }),
  ]);
}
