// The service's decisions as they come, with pausing and paging.
import { withQuery } from "./api.js";
import { decisionTable } from "./decision-table.js";
import { h } from "./dom.js";
import { clock, day } from "./format.js";
import { remote } from "./polling.js";
import { kept, set } from "./render.js";
import { button, panel, waiting } from "./widgets.js";

const MOUSE = matchMedia("(hover: hover)"); // a finger leaves its hover behind
const SOURCE = ["Source", (decision) => decision.sources?.join(", ") || decision.source, "name wide"];

const timeOf = ({ time }) => h("span", day(time) !== day(Date.now()) && h("span.day", day(time)), clock(time));

/** `pages` holds the `before` of each page turned so far, and is empty while the feed is live. */
export function feed(title, filters, limit, tools, above) {
  const state = kept(`feed ${withQuery("", filters)}`, { pages: [], open: null });
  const paused = state.pages.length > 0;
  const path = withQuery("decisions", { ...filters, limit, before: state.pages.at(-1) });
  // Rows hold still while they are being read or aimed at.
  const held = document.querySelector(`.feed :is([aria-expanded=true], :focus-visible${MOUSE.matches ? ", :hover" : ""})`);
  const page = remote(`feed ${title}`, path, paused || held ? Infinity : undefined);
  const { decisions = [], next_before: older } = page.value ?? {};
  const present = paused ? state.pages : [(decisions[0]?.id ?? 0) + 1];
  const turn = (text, pages, possible) =>
    button(text, () => possible && page.path === path && set(state, { pages, open: null }), { "aria-disabled": !possible, class: "turn" });
  return panel(title,
    [h("span.quiet", paused ? "Paused" : held && "Held"), tools,
      button(paused ? "Resume" : "Pause", () => set(state, { pages: paused ? [] : present, open: null }), { key: "pause", class: "steady" })],
    above,
    page.error && waiting(page),
    decisions.length ? decisionTable(decisions, state, ["Time", timeOf], [SOURCE], { class: "feed" }) : !page.error && (page.value ? h("p.quiet.none", "No decisions.") : waiting(page)),
    (older || state.pages.length > 1) && h("div.pager", { key: "pager" },
      turn("Newer", state.pages.slice(0, -1), state.pages.length > 1), turn("Older", [...present, older], Boolean(older))));
}
