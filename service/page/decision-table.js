// A table of decisions, each of which opens to its explanation.
import { h } from "./dom.js";
import { explainDecision } from "./explain.js";
import { carrier, count, decibels, kilohertz, megahertz, score, sender, stamp } from "./format.js";
import { set } from "./render.js";
import { emitterLink, groupLink } from "./routes.js";
import { badge, button, facts, link, row, table } from "./widgets.js";

function senderCell(decision) {
  const href = decision.emitter_id ? emitterLink(decision.emitter_id) : decision.group && groupLink(decision.group);
  return href ? link(href, sender(decision)) : sender(decision);
}

export const details = (decision) => [
  explainDecision(decision),
  facts([
    ["Heard", stamp(decision.time)],
    ["By", decision.sources?.join(", ") || decision.source],
    ["Carrier", megahertz(decision.frequency_hz, 4) ?? kilohertz(decision.carrier_offset_hz, 2)],
    ["Width", kilohertz(decision.bandwidth_hz)],
    ["SNR", decibels(decision.snr_db)],
    ["Samples", decision.length && `${count(decision.length)} from ${count(decision.start)}`],
    ["Kind", decision.kind],
    ["Claimed id", decision.claimed_id],
  ]),
  decision.decoded && [
    h("h4", "Decoded reading"),
    facts(Object.entries(decision.decoded).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)])),
  ],
];

/** `state.open` is the id of the open row. `first` is the title and text of the column that opens it. */
export function decisionTable(decisions, state, [title, text], more = [], props = {}) {
  const opener = (decision) =>
    button(text(decision), () => set(state, { open: state.open === decision.id ? null : decision.id }), {
      class: "plain opener", "aria-expanded": state.open === decision.id, title: "Why?",
    });
  const columns = [
    [title, opener],
    ["Decision", (decision) => badge(decision.decision, decision.mismatch ? "mismatch" : decision.decision)],
    ["Sender", senderCell, "name"],
    ...more,
    ["Carrier", carrier, "number wide"],
    ["SNR", (decision) => decibels(decision.snr_db), "number"],
    ["Score", (decision) => score(decision.outlier_score), "number wide"],
  ];
  return table(columns, decisions.map((decision) => [
    row(columns, decision, decision.id),
    state.open === decision.id && h("tr.details", { key: "details" }, h("td", { colspan: columns.length }, h("div", details(decision)))),
  ]), props);
}
