// Names come from users and from the air, so they only ever enter the page as text nodes.
const $ = (id) => document.getElementById(id);
const FEED_ROWS = 14;
const COLUMN_PX = 4;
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
const sender = (d) =>
  d.mismatch ? `claims ${d.claimed_id}` : d.emitter ?? (d.group ? `group ${d.group}` : d.reason ?? "stranger");
const verdict = (d) => [
  tinted(d.decision), sender(d), d.outlier_score?.toFixed(2),
  d.snr_db === null ? null : `${d.snr_db.toFixed(0)} dB`, kilohertz(d.carrier_offset_hz),
];

let decisions = [];
let columns = [];
let rateHz = 1;
let stale = true;

function addColumns({ source, rate_hz, rows }) {
  if (source !== $("shown-source").value) return;
  const canvas = $("waterfall");
  rateHz = rate_hz;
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
  const floor = columns.map((column) => column.db[bins >> 3]).sort((a, b) => a - b)[columns.length >> 2];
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
  context.fillStyle = COLOURS.undecided;
  context.fillText(`+${kilohertz(rateHz / 2)}`, 6, 14);
  context.fillText(`−${kilohertz(rateHz / 2)}`, 6, canvas.height - 6);
  let labelledFrom = Infinity;
  for (const d of decisions.filter((d) => d.source === $("shown-source").value)) {
    const column = columns.findLastIndex((column) => column.start <= d.start);
    if (column < 0 || d.start > columns[column].start + columns[column].length) continue;
    const x = left + column * COLUMN_PX;
    const y = canvas.height * (0.5 - (d.carrier_offset_hz ?? 0) / rateHz);
    context.strokeStyle = context.fillStyle = COLOURS[d.decision];
    context.strokeRect(x, y - 14, Math.max(COLUMN_PX, (d.length / columns[column].length + 0.5) * COLUMN_PX), 28);
    if (x > labelledFrom - 13) continue;
    labelledFrom = x;
    context.save();
    context.translate(x + 9, y < 110 ? y + 100 : y - 20);
    context.rotate(-Math.PI / 2);
    context.fillText(sender(d).slice(0, 14), 0, 0);
    context.restore();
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
  const shown = groups.filter((group) => ["alerting", "shifted"].includes(group.state)).slice(0, 20);
  for (const card of [...$("groups").children]) if (!shown.some((g) => card.id === `group-${g.id}`)) card.remove();
  for (const group of shown) {
    const card = $(`group-${group.id}`) ?? await groupCard(group.id);
    card.className = group.state;
    card.querySelector("h3").textContent = `${group.alerting ? "Stranger" : "Receiver shift"}: group ${group.id}`;
    card.querySelector("p").textContent = [
      `${group.bursts} bursts since ${clock(group.first_seen)}`, kilohertz(group.carrier_offset_hz),
      !group.active && "does not fit this model",
      group.modulation === "unknown" ? "unknown modulation" : group.modulation?.toUpperCase(),
      group.symbol_rate_hz && `${Math.round(group.symbol_rate_hz).toLocaleString()} Bd`,
    ].filter(Boolean).join(" · ");
  }
  const rest = groups.length - shown.length;
  $("pending").textContent = `${shown.length ? "" : "No strangers. "}${rest ? `Other groups, too small to tell or dismissed: ${rest}.` : ""}`;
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
