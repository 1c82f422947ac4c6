// The list of emitters.
import { action, correct, emitterPath } from "./corrections.js";
import { h } from "./dom.js";
import { enrolFilesForm } from "./enrol-files.js";
import { count, when } from "./format.js";
import { modelPanel } from "./model.js";
import { knownEmitters, service } from "./polling.js";
import { emitterLink } from "./routes.js";
import { badge, link, listing, note, panel, search } from "./widgets.js";

const stateOf = ({ reason, silent, last_seen }) => (reason ? "inactive" : silent ? "silent" : last_seen ? "heard" : "unheard");

export const emitterBadge = (emitter) => badge(stateOf(emitter));
export const drift = (emitter) => (emitter.drift == null ? null : `${Math.round(100 * emitter.drift)}%`);
export const restoreButton = ({ id, name }) => action("Restore", () => correct(`${name} is restored.`, `${emitterPath(id)}/restore`));

const NAME = ["Name", ({ id, name }) => link(emitterLink(id), name), "name", ({ name }) => name];
const LAST_HEARD = ["Last heard", (emitter) => when(emitter.last_seen), "number", (emitter) => emitter.last_seen ?? ""];
const COLUMNS = [
  NAME,
  ["State", emitterBadge, "", stateOf],
  ["Bursts", ({ bursts }) => count(bursts), "number wide", ({ bursts }) => bursts],
  ["Drift", drift, "number wide", (emitter) => emitter.drift ?? -1],
  LAST_HEARD,
];
const IDS = ["Ids", (emitter) => emitter.claimed_ids?.join(", ") || null, "name wide"];

export function emittersView() {
  const [searchField, matches] = search("Find an emitter");
  const found = (emitters) => emitters.filter(({ name, claimed_ids }) => matches([name, claimed_ids].join(" ")));
  const known = knownEmitters();
  const names = new Set(known.map(({ name }) => name));
  const learnt = found(service.enrolled_ids.filter((id) => !names.has(id)).map((id) => ({ id, name: id })));
  const removed = found(service.removed);
  const columns = known.some(({ claimed_ids }) => claimed_ids?.length) ? COLUMNS.toSpliced(1, 0, IDS) : COLUMNS;
  return h("div.columns.main-first",
    h("div",
      panel("Emitters", searchField, listing("emitters", columns, found(known), known.length ? "None matches." : "No emitter is known yet.")),
      learnt.length > 0 && panel("Ids learnt from the air", null, listing("ids", [NAME], learnt)),
      removed.length > 0 && panel("Removed", null, listing("removed", [NAME, LAST_HEARD, ["", restoreButton, "number"]], removed))),
    h("div",
      panel("Enrol from recordings", null, note("The name goes to the transmitter that sent most of the bursts."), enrolFilesForm()),
      modelPanel()));
}
