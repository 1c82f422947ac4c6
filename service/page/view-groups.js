// The list of groups of unknown bursts, whatever their state.
import { h } from "./dom.js";
import { baud, carrier, count, dotted, kilohertz, modulation, when } from "./format.js";
import { service } from "./polling.js";
import { groupLink } from "./routes.js";
import { badge, link, listing, panel, search } from "./widgets.js";

const signal = (group) => dotted(modulation(group), baud(group.symbol_rate_hz), group.lasting && "always on");

const COLUMNS = [
  ["Group", ({ id }) => link(groupLink(id), `group ${id}`), "", ({ id }) => id],
  ["State", ({ state }) => badge(state), "", ({ state }) => state],
  ["Signal", (group) => signal(group) || null, "wide", signal],
  ["Nearest", ({ nearest }) => nearest, "name wide", ({ nearest }) => nearest ?? ""],
  ["Carrier", carrier, "number", (group) => group.frequency_hz ?? group.carrier_offset_hz ?? 0],
  ["Width", (group) => kilohertz(group.bandwidth_hz), "number wide", (group) => group.bandwidth_hz ?? 0],
  ["Bursts", ({ bursts }) => count(bursts), "number", ({ bursts }) => bursts],
  ["Last heard", (group) => when(group.last_seen), "number wide", (group) => group.last_seen],
];

export function groupsView({ query: { state } }) {
  const [searchField, matches] = search("Find a group");
  const counts = new Map(state ? [[state, 0]] : []);
  for (const group of service.groups) counts.set(group.state, (counts.get(group.state) ?? 0) + 1);
  const choice = (name, number) =>
    h("a.button", { key: name, href: name ? `#/groups?state=${name}` : "#/groups", "aria-current": name === state }, `${name ?? "all"} ${count(number)}`);
  // By id, as an order by bursts would shuffle the rows while they are read.
  const groups = service.groups
    .filter((group) => (!state || group.state === state) && matches(`group ${group.id} ${signal(group)} ${carrier(group)} ${group.nearest ?? ""}`))
    .sort((a, b) => b.alerting - a.alerting || a.id - b.id);
  return panel("Groups", searchField,
    h("div.choices", { key: "states" }, choice(undefined, service.groups.length), [...counts].sort().map((entry) => choice(...entry))),
    listing(`groups ${state}`, COLUMNS, groups, service.groups.length ? "None matches." : "No unknown burst has been heard."));
}
