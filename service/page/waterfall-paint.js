// Paints a waterfall: its spectra, its boxes and its axes.
import { sender } from "./format.js";

export const COLUMNS = 225;

const AXIS_PX = 56;
const FOOT_PX = 20;
const RANGE_DB = 40;
const ON_AIR_DB = 6;
const INK = { known: "#6fe3b4", unknown: "#ffa07d", undecided: "#aab6c6", axis: "#93a1b5", shade: "#090d14" };
const STOPS = [[9, 13, 24], [18, 38, 82], [36, 104, 166], [110, 196, 214], [250, 248, 220]];
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
});
const COLOURS = new Uint32Array(new Uint8ClampedArray(PALETTE.flat()).buffer);

export function paint(canvas, picture, lasting) {
  const [width, height] = [canvas.clientWidth - AXIS_PX, canvas.clientHeight - FOOT_PX];
  canvas.width = canvas.clientWidth * devicePixelRatio; // which also clears it
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const { columns, rateHz, centreHz } = picture;
  if (!columns.length) return;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.translate(AXIS_PX, 0);
  context.font = "11px system-ui, sans-serif";
  const { start, length, db } = columns.at(-1);
  const view = {
    context, width, height, rateHz, centreHz,
    spanS: (COLUMNS * length) / rateHz,
    xOf: (sample) => width * (1 - (start + length - sample) / (COLUMNS * length)),
    yOf: (offsetHz) => height * (0.5 - offsetHz / rateHz),
    offsetOf: (heard) => (heard.frequency_hz && centreHz ? heard.frequency_hz - centreHz : heard.carrier_offset_hz ?? 0),
  };
  const levels = columns.flatMap((column, x) => column.db.filter((_, bin) => (bin + x) % 32 === 0));
  const floorDb = levels.sort((a, b) => a - b)[levels.length >> 2];
  const onAir = lasting
    .filter((group) => db[Math.round(db.length * (0.5 + view.offsetOf(group) / rateHz))] > floorDb + ON_AIR_DB)
    .map((group) => ({ ...group, group: group.id, decision: "unknown", start: columns[0].start, length: start + length - columns[0].start }));
  paintSpectra(view, columns, floorDb);
  paintBoxes(view, [...picture.bursts.filter((burst) => burst.start >= columns[0].start), ...onAir]);
  paintAxes(view);
}

function paintSpectra({ context, width, height, xOf }, columns, floorDb) {
  const bins = columns[0].db.length;
  const image = new ImageData(COLUMNS, bins);
  const pixels = new Uint32Array(image.data.buffer);
  for (const { start, db } of columns) {
    const x = Math.round((xOf(start) / width) * COLUMNS);
    for (let bin = 0; x >= 0 && bin < bins; bin++) {
      pixels[(bins - 1 - bin) * COLUMNS + x] = COLOURS[Math.max(0, Math.min(255, (256 * (db[bin] - floorDb + 5)) / RANGE_DB)) | 0];
    }
  }
  const bitmap = new OffscreenCanvas(COLUMNS, bins);
  bitmap.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(bitmap, 0, 0, width, height);
}

/** Only each sender's latest box is labelled, where there is room, and strangers go first. */
function paintBoxes({ context, width, height, rateHz, xOf, yOf, offsetOf }, bursts) {
  const boxes = bursts.map((burst) => {
    const tall = Math.min(height, Math.max(6, (height * (burst.bandwidth_hz ?? rateHz)) / rateHz));
    const [left, right] = [xOf(burst.start), xOf(burst.start + burst.length)];
    return { burst, left, right, tall, top: Math.max(0, yOf(offsetOf(burst)) - tall / 2) };
  }).filter(({ burst, left, right }) => right > 0 && left < width && Math.abs(offsetOf(burst)) <= rateHz / 2);
  for (const { burst, left, right, top, tall } of boxes) {
    context.strokeStyle = INK[burst.decision];
    context.strokeRect(left - 1.5, top - 1.5, Math.max(2, right - left) + 3, tall + 3);
  }
  const labels = [];
  context.strokeStyle = INK.shade;
  context.lineWidth = 3;
  context.lineJoin = "round";
  const attributed = boxes.filter(({ burst }) => burst.decision !== "undecided" || burst.claimed_id);
  const latest = [...new Map(attributed.map((box) => [sender(box.burst), box])).values()];
  for (const { burst, left, top, tall } of latest.sort((a, b) => Boolean(b.burst.group) - Boolean(a.burst.group))) {
    const text = sender(burst).slice(0, 18);
    const wide = context.measureText(text).width + 6;
    const x = Math.max(4, Math.min(left - 2, width - wide));
    const free = (y) => y > 10 && y < height && !labels.some((other) => Math.abs(other.y - y) < 12 && x < other.x + other.wide && other.x < x + wide);
    const below = top + Math.min(tall, 60) + 14;
    const y = [top - 6, below, top - 19, below + 13, top - 32, below + 26].find(free);
    if (y === undefined) continue;
    labels.push({ x, y, wide });
    context.fillStyle = INK[burst.decision];
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}

const roundStep = (rough) => [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((step) => step >= rough);

function paintAxes({ context, width, height, rateHz, centreHz, spanS, yOf }) {
  context.clearRect(-AXIS_PX, 0, AXIS_PX, height + FOOT_PX);
  context.clearRect(0, height, width, FOOT_PX);
  context.fillStyle = INK.axis;
  context.textAlign = "right";
  const [zeroHz, stepHz] = [centreHz ?? 0, roundStep((rateHz * 36) / height)];
  const [unit, unitHz] = centreHz ? ["MHz", 1e6] : ["kHz", 1e3];
  const digits = Math.max(0, Math.ceil(-Math.log10(stepHz / unitHz)));
  for (let hz = Math.ceil((zeroHz - 0.47 * rateHz) / stepHz) * stepHz; hz < zeroHz + 0.47 * rateHz; hz += stepHz) {
    context.fillText((hz / unitHz).toFixed(digits), -8, yOf(hz - zeroHz) + 4);
    context.fillRect(-4, yOf(hz - zeroHz), 4, 1);
  }
  context.fillText(unit, -8, height + 14);
  context.fillText("now", width - 4, height + 14);
  context.textAlign = "center";
  const stepS = roundStep((spanS * 70) / width);
  for (let agoS = stepS; agoS < 0.95 * spanS; agoS += stepS) context.fillText(`−${+agoS.toFixed(3)} s`, width * (1 - agoS / spanS), height + 14);
}
