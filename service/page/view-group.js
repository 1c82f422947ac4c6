// One group: why it is where it is, its history, and its corrections.
import { h } from "./dom.js";
import { explainGroup } from "./explain.js";
import { feed } from "./feed.js";
import { baud, carrier, count, decibels, duration, kilohertz, modulation, stamp } from "./format.js";
import { confirmButton, dismissButton, enrolForm, mergeGroupForm } from "./group-actions.js";
import { historyPanel, latestPanel } from "./history.js";
import { service } from "./polling.js";
import { examplesPanel } from "./preview.js";
import { decisionsLink, emitterLink } from "./routes.js";
import { badge, facts, link, panel, subject } from "./widgets.js";

const follow = (emitter) => (location.hash = emitterLink(emitter.id));

const about = (group) => [
  h("p", explainGroup(group)),
  facts([
    ["First heard", stamp(group.first_seen)], ["Last heard", stamp(group.last_seen)], ["Bursts", count(group.bursts)],
    ["Carrier", carrier(group)], ["Width", kilohertz(group.bandwidth_hz)], ["Length", group.lasting ? "always on" : duration(group.duration_s)],
    ["Modulation", modulation(group)], ["Symbol rate", baud(group.symbol_rate_hz)], ["SNR", decibels(group.snr_db)],
    ["Kind", group.kind], ["Claimed ids", group.claimed_ids?.join(", ")], ["Heard by", group.sources.join(", ")],
    ["Nearest", group.nearest && link(emitterLink(group.nearest_id), group.nearest)],
  ]),
];

const corrections = (group) => [
  group.state === "changed" && group.nearest &&
    h("div.controls", { key: "confirm" }, h("span", `Is it ${group.nearest}?`), confirmButton(group, follow)),
  group.active && [enrolForm(group, follow), mergeGroupForm(group, follow)],
  !["dismissed", "recognised"].includes(group.state) &&
    h("div.controls", { key: "dismiss" }, h("span.quiet", "A dismissed group never alerts."), dismissButton(group)),
].filter(Boolean);

export function groupView({ id }) {
  const group = service.groups.find((each) => String(each.id) === id);
  const offered = group ? corrections(group) : [];
  return [
    subject(`Group ${id}`, group && badge(group.state), group ? about(group)
      : h("p", "This group is gone: it was named, merged or forgotten. Whatever was heard under it is still shown.")),
    h("div.columns.main-first",
      historyPanel({ group: id }),
      h("div", offered.length > 0 && panel("Correct", null, offered), latestPanel({ group: id }),
        group && examplesPanel(`unknowns/${id}`, `unknowns/${id}/examples`)),
      feed("Decisions", { group: id }, 10, link(decisionsLink({ group: id }), "Filter"))),
  ];
}
