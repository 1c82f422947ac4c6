// The spectrum of one source over the last seconds, newest at the right, with a box around each decided burst.
import { h } from "./dom.js";
import { sampleRate } from "./format.js";
import { service } from "./polling.js";
import { render } from "./render.js";
import { listen } from "./stream.js";
import { COLUMNS, paint } from "./waterfall-paint.js";
import { panel, select } from "./widgets.js";

const MAX_BOXES = 500;

let canvas = null;
let source = null;
let picture = null; // positions count the samples of one run of one source, so all of it is dropped together
let due = false;

function clear() {
  picture = { columns: [], bursts: [] };
  repaint();
}

function repaint() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    // An always-on signal has one decision, which may be older than the page.
    const lasting = service.groups.filter((group) => group.lasting && group.sources.includes(source));
    if (canvas?.isConnected) paint(canvas, picture, lasting);
  });
}

function hear(kind, data) {
  if (kind === "broken") return clear();
  if (data.source !== source) return;
  if (kind === "decision" && !data.lasting) {
    if (picture.bursts.push(data) > MAX_BOXES) picture.bursts.shift();
  } else if (kind === "waterfall") {
    const last = picture.columns.at(-1);
    if (last && data.rows.at(-1).start === last.start) return; // two tabs held the stream for a moment
    if (last && (data.rows.at(-1).start < last.start || data.rate_hz !== picture.rateHz || data.centre_hz !== picture.centreHz)) clear();
    Object.assign(picture, { rateHz: data.rate_hz, centreHz: data.centre_hz, columns: [...picture.columns, ...data.rows].slice(-COLUMNS) });
  }
  repaint();
}

function created(node) {
  canvas = node;
  clear();
  new ResizeObserver(repaint).observe(canvas);
  setTimeout(() => listen(() => node.isConnected && !service.problem, hear));
}

function show(name) {
  source = name;
  clear();
}

export function waterfallPanel() {
  const local = service.sources.filter((each) => !("backlog" in each)); // a sensor sends no waterfall
  const shown = local.find(({ name }) => name === source) ?? local[0];
  if (!shown) return null;
  if (shown.name !== source || service.problem) show(shown.name);
  const onchange = (event) => {
    show(event.target.value);
    render();
  };
  const idle = service.problem ? "No connection" : shown.state !== "running" && `Source ${shown.state}`;
  return panel("Waterfall",
    [h("span.quiet", sampleRate(shown.rate_hz)), select(local.map(({ name }) => [name, name]), { "aria-label": "Source", value: source, onchange })],
    h("div.waterfall", { key: "waterfall" },
      h("canvas", { created, role: "img", "aria-label": "Spectrum over time, newest at the right" }), idle && h("span", idle)));
}
