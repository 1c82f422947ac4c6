// One emitter: its history, and its corrections.
import { action, correct, emitterPath } from "./corrections.js";
import { h } from "./dom.js";
import { addBurstsForm } from "./enrol-files.js";
import { feed } from "./feed.js";
import { count, counted, sentence, stamp } from "./format.js";
import { form, mergeForm, nameInput, typedName } from "./forms.js";
import { historyPanel, latestPanel } from "./history.js";
import { knownEmitters, service } from "./polling.js";
import { examplesPanel } from "./preview.js";
import { decisionsLink, emitterLink, groupLink } from "./routes.js";
import { drift, emitterBadge, restoreButton } from "./view-emitters.js";
import { badge, facts, link, note, panel, subject } from "./widgets.js";

const LOOK_ALIKES = 8;

function corrections(emitter) {
  const { id, name } = emitter;
  function rename(fields) {
    const next = typedName(fields);
    if (next === name) throw new Error("That is its name already");
    return correct(`${name} is now ${next}.`, emitterPath(id), "PATCH", { name: next });
  }
  async function merge(into) {
    await correct(`${name} is merged into ${into.name}.`, `${emitterPath(id)}/merge`, "POST", { into: into.id });
    location.hash = emitterLink(into.id);
  }
  return [
    form("rename", nameInput("New name", name), "Rename", rename),
    mergeForm(id, merge, id),
    h("details", h("summary", "Add bursts from recordings"), addBurstsForm(emitter)),
    h("div.controls", { key: "remove" },
      h("span.quiet", "Once removed, it is a stranger again."), action("Remove", () => correct(`${name} is removed.`, emitterPath(id), "DELETE"))),
  ];
}

function about(emitter) {
  const alike = service.groups.filter((group) => group.nearest_id === emitter.id).slice(0, LOOK_ALIKES);
  return [
    emitter.reason && h("p", sentence(emitter.reason)),
    emitter.silent && h("p", "It has been silent for far longer than it usually is."),
    facts([
      ["Last heard", stamp(emitter.last_seen) ?? "never"], ["Bursts", count(emitter.bursts)],
      ["Enrolled from", emitter.enrolled_bursts && counted(emitter.enrolled_bursts, "burst")], ["Templates", emitter.templates],
      ["Drift allowance used", drift(emitter)],
      ["Kind", emitter.kinds?.join(", ")], ["Claimed ids", emitter.claimed_ids?.join(", ")], ["Permanent id", emitter.id],
    ]),
    alike.length > 0 && note("Unrecognised bursts that are nearest to it: ",
      alike.map((group, index) => [index > 0 && ", ", link(groupLink(group.id), `group\u00a0${group.id}`), ` (${group.state})`]), "."),
  ];
}

export function emitterView({ id }) {
  const [known, removed] = [knownEmitters(), service.removed].map((list) => list.find((emitter) => emitter.id === id));
  const summary = known ? subject(known.name, emitterBadge(known), about(known))
    : removed ? subject(removed.name, [badge("removed"), restoreButton(removed)], about(removed))
    : subject(id, null, h("p", service.enrolled_ids.includes(id)
      ? "This id was learnt from the air. Its later frames are checked against its first ones."
      : "No emitter has this id now. Whatever was heard under it is still shown."));
  return [summary, h("div.columns.main-first",
    historyPanel({ emitter: id }),
    h("div", known && panel("Correct", null, corrections(known)), latestPanel({ emitter: id }),
      known && examplesPanel(`${emitterPath(id)}/preview`, `${emitterPath(id)}/examples`)),
    feed("Decisions", { emitter: id }, 10, link(decisionsLink({ emitter: id }), "Filter")))];
}
