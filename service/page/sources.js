// The state of each source.
import { h } from "./dom.js";
import { count, megahertz, sampleRate, sentence } from "./format.js";
import { service } from "./polling.js";
import { badge, listing, panel } from "./widgets.js";

const COLUMNS = [
  ["Name", ({ name, state, error }) => [name, state === "failed" && error && h("p.message", sentence(error))], "name"],
  ["State", ({ state }) => (service.problem ? badge("undecided", "not known") : badge(state))],
  ["Centre", (source) => megahertz(source.centre_hz), "number wide"],
  ["Rate", (source) => sampleRate(source.rate_hz), "number wide"],
  ["Bursts", (source) => count(source.bursts), "number wide"],
  ["Overflows", (source) => count(source.overflows), "number"],
  ["Dropped", (source) => count(source.dropped), "number"],
];

export const sourcesPanel = () =>
  panel("Sources", null, listing("sources", COLUMNS, service.sources.map((source) => ({ ...source, id: source.name })), "This service has no source."));
