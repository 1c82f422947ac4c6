// Names come from users and from the air, so they only ever enter the page as text nodes.
const $ = (id) => document.getElementById(id);
const FEED_ROWS = 14;
const COLUMN_PX = 4;
const AXIS_PX = 96;
const COLOURS = { known: "#5fd0a0", unknown: "#ff8a65", undecided: "#9aa7b8" };

async function api(path, options) {
  const response = await fetch(path, options);
  const body = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

async function change(path, method, body) {
  try {
    await api(path, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    $("notice").textContent = "";
    await refresh();
  } catch (error) {
    $("notice").textContent = error.message;
  }
}

function fill(id, rows) {
  $(id).replaceChildren(...rows.map((cells) => {
    const row = document.createElement("tr");
    for (const cell of cells) row.insertCell().append(...[cell ?? "–"].flat());
    return row;
  }));
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const tinted = (className, textContent = className) => element("span", { className, textContent });
const clock = (time) => time && new Date(time).toLocaleTimeString();
const kilohertz = (hz) => (hz === null ? null : `${(hz / 1000).toFixed(1)} kHz`);
const frequency = (d) => (d.frequency_hz ? `${(d.frequency_hz / 1e6).toFixed(3)} MHz` : kilohertz(d.carrier_offset_hz));
const sender = (d) =>
  d.mismatch ? `claims ${d.claimed_id}` : d.emitter ?? (d.group ? `group ${d.group}` : d.reason ?? "stranger");
const verdict = (d) => [
  tinted(d.decision), sender(d), d.outlier_score?.toFixed(2),
  d.snr_db === null ? null : `${d.snr_db.toFixed(0)} dB`, frequency(d),
];

let decisions = [];
let columns = [];
let rateHz = 1;
let centreHz = null;
let lasting = [];
let stale = true;

function addColumns({ source, rate_hz, centre_hz, rows }) {
  if (source !== $("shown-source").value) return;
  const canvas = $("waterfall");
  rateHz = rate_hz;
  centreHz = centre_hz;
  columns = [...columns, ...rows].filter((column) => column.start <= rows.at(-1).start);
  columns = columns.slice(-canvas.width / COLUMN_PX);
  stale = true;
}

function drawWaterfall() {
  const canvas = $("waterfall");
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!columns.length) return;
  const bins = columns[0].db.length;
  const levels = columns.flatMap((column, x) => column.db.filter((_, bin) => (bin + x) % 16 === 0));
  const floor = levels.sort((a, b) => a - b)[levels.length >> 2];
  const image = new ImageData(columns.length, bins);
  columns.forEach((column, x) => column.db.forEach((db, bin) => {
    const heat = Math.max(0, Math.min(1, (db - floor + 4) / 40));
    image.data.set([290 * heat ** 2, 14 + 240 * heat, 40 + 420 * heat * (1.2 - heat), 255], 4 * ((bins - 1 - bin) * columns.length + x));
  }));
  const picture = new OffscreenCanvas(columns.length, bins);
  picture.getContext("2d").putImageData(image, 0, 0);
  const left = canvas.width - columns.length * COLUMN_PX;
  context.drawImage(picture, left, 0, columns.length * COLUMN_PX, canvas.height);

  context.font = "12px system-ui";
  const yOf = (offsetHz) => canvas.height * (0.5 - offsetHz / rateHz);
  const xOf = (sample) => canvas.width - ((columns.at(-1).start - sample) / columns.at(-1).length + 1) * COLUMN_PX;
  const labels = [];
  for (const d of [...decisions.filter((d) => d.source === $("shown-source").value && !d.lasting), ...lasting]) {
    const offsetHz = d.frequency_hz && centreHz ? d.frequency_hz - centreHz : d.carrier_offset_hz ?? 0;
    const [from, to] = d.lasting ? [left, canvas.width] : [xOf(d.start), xOf(d.start + d.length)];
    if (to < left || from > canvas.width || Math.abs(offsetHz) > rateHz / 2) continue;
    const height = Math.max(6, (canvas.height * (d.bandwidth_hz ?? rateHz)) / rateHz);
    const top = Math.max(0, yOf(offsetHz) - height / 2);
    context.strokeStyle = context.fillStyle = COLOURS[d.decision];
    context.strokeRect(from - 1, top - 1, Math.max(COLUMN_PX, to - from) + 2, height + 2);
    const text = sender(d).slice(0, 14);
    const [x, width] = [Math.max(from, AXIS_PX), context.measureText(text).width + 4];
    const free = (y) => y > 10 && !labels.some((l) => Math.abs(l.y - y) < 12 && x < l.x + l.width && l.x < x + width);
    const y = [top - 4, top + Math.min(height, 60) + 13, top - 17, top + Math.min(height, 60) + 26].find(free);
    if (y === undefined) continue;
    labels.push({ x, y, width });
    context.fillText(text, x, y);
  }
  drawAxis(context, yOf);
}

function drawAxis(context, yOf) {
  const rough = rateHz / 8;
  const stepHz = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((step) => step >= rough);
  const zeroHz = centreHz ?? 0;
  context.fillStyle = "#0a0e14cc";
  context.fillRect(0, 0, AXIS_PX - 4, context.canvas.height);
  context.fillStyle = COLOURS.undecided;
  for (let hz = Math.ceil((zeroHz - 0.47 * rateHz) / stepHz) * stepHz; hz < zeroHz + 0.47 * rateHz; hz += stepHz) {
    context.fillText(frequency({ frequency_hz: centreHz && hz, carrier_offset_hz: hz }), 4, yOf(hz - zeroHz) + 4);
    context.fillRect(AXIS_PX - 8, yOf(hz - zeroHz), 4, 1);
  }
}

function plot(canvas, values, low) {
  const context = canvas.getContext("2d");
  const high = Math.max(...values);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.fillStyle = COLOURS.unknown;
  values.forEach((value, x) => context.fillRect(x, canvas.height, 1, (-0.95 * canvas.height * (value - low)) / (high - low || 1)));
}

async function groupCard(id) {
  const card = $("group").content.firstElementChild.cloneNode(true);
  const form = card.querySelector("form");
  card.id = `group-${id}`;
  card.querySelector("a").href = `unknowns/${id}/examples`;
  form.elements.dismiss.onclick = () => change(`unknowns/${id}/dismiss`, "POST");
  form.onsubmit = (event) => {
    event.preventDefault();
    change(`unknowns/${id}/enrol`, "POST", { name: form.elements.name.value });
  };
  $("groups").append(card);
  const { waveform, spectrum_db } = await api(`unknowns/${id}`);
  const canvases = card.querySelectorAll("canvas");
  plot(canvases[0], waveform, 0);
  plot(canvases[1], spectrum_db, Math.min(...spectrum_db));
  return card;
}

async function showGroups(groups) {
  // An always-on signal has one decision, which may be older than any that the page holds.
  lasting = groups.filter((group) => group.lasting && group.sources.includes($("shown-source").value))
    .map((group) => ({ ...group, group: group.id, decision: "unknown" }));
  const shown = groups.filter((group) => ["alerting", "shifted"].includes(group.state)).slice(0, 20);
  for (const card of [...$("groups").children]) if (!shown.some((g) => card.id === `group-${g.id}`)) card.remove();
  for (const group of shown) {
    const card = $(`group-${group.id}`) ?? await groupCard(group.id);
    card.className = group.state;
    for (const control of card.querySelectorAll("input, button:not([name=dismiss])")) control.disabled = !group.active;
    card.querySelector("h3").textContent = `${group.alerting ? "Stranger" : "Receiver shift"}: group ${group.id}`;
    card.querySelector("p").textContent = [
      `${group.lasting ? "always on" : `${group.bursts} bursts`} since ${clock(group.first_seen)}`, frequency(group),
      group.bandwidth_hz && `${kilohertz(group.bandwidth_hz)} wide`,
      !group.active && "not a kind that this model can name",
      group.modulation === "unknown" ? "unknown modulation" : group.modulation?.toUpperCase(),
      group.symbol_rate_hz && `${Math.round(group.symbol_rate_hz).toLocaleString()} Bd`,
    ].filter(Boolean).join(" · ");
  }
  const rest = groups.length - shown.length;
  $("pending").textContent = `${shown.length ? "" : "No strangers. "}${rest ? `Other groups, too small to tell, dismissed, or there from the start: ${rest}.` : ""}`;
}

function emitterRow({ id, name, bursts, last_seen, silent, drift, reason }) {
  const path = `emitters/${id}`;
  const rename = () => {
    const next = prompt("New name", name);
    if (next) change(path, "PATCH", { name: next });
  };
  const remove = () => confirm(`Remove ${name}?`) && change(path, "DELETE");
  const heard = reason ? tinted("silent", "does not fit this model") : silent ? tinted("silent") : clock(last_seen);
  return [name, bursts, heard, reason ? null : `${Math.round(100 * drift)}%`, [
    element("button", { textContent: "Rename", onclick: rename }), element("button", { textContent: "Remove", onclick: remove }),
  ]];
}

async function refresh() {
  const [{ groups }, { emitters, inactive }, { sources }, model] = await Promise.all(["unknowns", "emitters", "sources", "model"].map((path) => api(path)));
  $("model").textContent = `model ${model.model} · gallery ${model.gallery} · threshold ${model.threshold.toFixed(2)} · ${model.device}`;
  if (model.baseline_left_s) $("model").append(` · learning the newly watched band for ${Math.ceil(model.baseline_left_s / 60)} min`);
  if (!$("emitters").querySelector("button:active")) fill("emitters", [...emitters, ...inactive].map(emitterRow));
  fill("sources", sources.map((s) => [
    s.name, tinted(s.state, s.state === "failed" ? s.error : s.state), s.samples.toLocaleString(), s.overflows, s.dropped,
  ]));
  const local = sources.filter((s) => !("backlog" in s)); // a sensor sends no waterfall
  if (!$("shown-source").length) $("shown-source").append(...local.map((s) => new Option(s.name, s.name)));
  $("shown-source").closest("section").hidden = !local.length;
  await showGroups(groups);
}

async function classify(files) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  fill("dropped", [["Classifying…"]]);
  try {
    const found = (await api("classify", { method: "POST", body })).decisions;
    const more = found.length > 100 ? [[`and ${found.length - 100} more`]] : [];
    fill("dropped", found.length ? [...found.slice(0, 100).map(verdict), ...more] : [["No bursts were found."]]);
  } catch (error) {
    fill("dropped", [[tinted("failed", error.message)]]);
  }
}

$("file").onchange = (event) => classify(event.target.files);
$("drop").ondragover = (event) => event.preventDefault();
$("drop").ondrop = (event) => {
  event.preventDefault();
  classify(event.dataTransfer.files);
};
$("shown-source").onchange = () => (columns = []);

decisions = (await api(`decisions?limit=${FEED_ROWS}`)).decisions;
const events = new EventSource("events?waterfall=true");
events.addEventListener("waterfall", (event) => addColumns(JSON.parse(event.data)));
events.addEventListener("decision", (event) => {
  const heard = JSON.parse(event.data);
  if (heard.transmission !== heard.id) decisions = decisions.filter((d) => d.transmission !== heard.transmission);
  decisions.unshift(heard);
  decisions.length = Math.min(decisions.length, 500);
  stale = true;
});
events.onerror = () => ($("notice").textContent = "The service is not answering.");
events.onopen = () => ($("notice").textContent = "");

setInterval(() => {
  if (!stale) return;
  stale = false;
  drawWaterfall();
  fill("feed", decisions.slice(0, FEED_ROWS).map((d) => [clock(d.time), d.sources.join(", "), ...verdict(d)]));
}, 100);
for (;;) {
  await refresh().catch(events.onerror);
  await new Promise((resume) => setTimeout(resume, 1000));
}
