// What needs the operator: strangers and mismatched ids, and below them the quieter notices.
import { action, correct } from "./corrections.js";
import { h } from "./dom.js";
import { explainGroup } from "./explain.js";
import { baud, carrier, counted, dotted, kilohertz, modulation, when } from "./format.js";
import { confirmButton, dismissButton, enrolForm } from "./group-actions.js";
import { service } from "./polling.js";
import { thumbnail } from "./preview.js";
import { decisionsLink, groupLink } from "./routes.js";
import { badge, link, note, paged, panel } from "./widgets.js";

// Oldest first, so that a new card moves no button.
const inState = (...states) => service.groups.filter((group) => states.includes(group.state)).sort((a, b) => a.id - b.id);

export const alertCount = () => inState("alerting").length + service.mismatched_ids.length;

const signal = (group) => dotted(modulation(group), baud(group.symbol_rate_hz), group.bandwidth_hz && `${kilohertz(group.bandwidth_hz)}\u00a0wide`);
const activity = (group) => `${group.lasting ? "Always on" : counted(group.bursts, "burst")} since ${when(group.first_seen)}`;

const groupCard = (group, title, ...content) =>
  h("article", { key: group.id, class: group.state, "aria-label": `Group ${group.id}` },
    h("div.bar", h("h3", link(groupLink(group.id), title)), h("strong", carrier(group))), content);

const strangerCard = (group) =>
  groupCard(group, `Stranger: group ${group.id}`,
    h("p.line", signal(group) || "\u00a0"),
    h("p.line.quiet", activity(group)),
    thumbnail(`unknowns/${group.id}`),
    group.active
      ? enrolForm(group, null, dismissButton(group))
      : h("div.controls", h("span.quiet", "A kind that cannot be named"), dismissButton(group)));

const mismatchCard = (id) =>
  h("article.alerting", { key: `id ${id}`, "aria-label": `Id ${id}` },
    h("h3", link(decisionsLink({ mismatch: true }), `Mismatched id: ${id}`)),
    h("div.controls",
      h("span.quiet", "Bursts claim this id, but have another transmitter's fingerprint."),
      action("Dismiss", () => correct(`The mismatch of ${id} is dismissed.`, `mismatches/${encodeURIComponent(id)}/dismiss`))));

const noticeCard = (group) =>
  groupCard(group, group.state === "changed" ? `Probably ${group.nearest}` : `Receiver shift: group ${group.id}`,
    h("p", explainGroup(group)),
    h("div.controls", h("span.quiet", activity(group)), group.state === "changed" && group.nearest && confirmButton(group), dismissButton(group)));

export function alertsPanel() {
  const alerts = [...service.mismatched_ids.map((id) => () => mismatchCard(id)), ...inState("alerting").map((group) => () => strangerCard(group))];
  const [cards, pager] = paged("alerts", alerts);
  const quiet = ["pending", "dismissed", "background", "recognised"].map((state) => [state, inState(state).length]).filter(([, number]) => number);
  return panel("Alerts", alerts.length > 0 && badge("unknown", `${alerts.length} open`),
    !alerts.length && h("p.calm", { key: "calm" }, service.problem ? "There were none when the service last answered." : "No strangers."),
    h("div.cards", { key: "cards" }, cards.map((card) => card())), pager,
    quiet.length > 0 && note("Other groups: ", quiet.map(([state, number], index) => [index > 0 && ", ", link(`#/groups?state=${state}`, `${number} ${state}`)]), "."));
}

export function noticesPanel() {
  const [groups, pager] = paged("notices", inState("changed", "shifted"));
  return groups.length > 0 && panel("Changed", null, h("div.cards", groups.map(noticeCard)), pager);
}
