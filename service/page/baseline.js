// The baseline's progress, and what it has heard so far.
import { action, correct } from "./corrections.js";
import { h } from "./dom.js";
import { carrier, count, duration, modulation } from "./format.js";
import { service } from "./polling.js";
import { groupLink } from "./routes.js";
import { link, listing, panel } from "./widgets.js";

const COLUMNS = [
  ["Heard so far", ({ id }) => link(groupLink(id), `group ${id}`)],
  ["Carrier", carrier, "number"],
  ["Signal", modulation],
  ["Bursts", ({ bursts }) => count(bursts), "number"],
];

export function baselinePanel() {
  const { baseline_left_s: leftS, baseline_s: totalS } = service.model;
  const heard = service.groups.filter((group) => group.state === "background").sort((a, b) => a.id - b.id);
  return leftS > 0 && panel("Baseline", action("End now", () => correct("The baseline has ended. Whatever is new now alerts.", "baseline/end")),
    h("p", `Learning what is usual here, for ${duration(leftS)} more. What is heard until then will not alert.`),
    totalS > 0 && h("progress", { max: totalS, value: totalS - leftS, "aria-label": "Baseline" }),
    listing("baseline", COLUMNS, heard, "Nothing has been heard often enough yet."));
}
