// The parts that views are built from.
import { h } from "./dom.js";
import { count } from "./format.js";
import { kept, set } from "./render.js";

const PAGE_ROWS = 50;

export const heading = (...text) => h("h2", { tabindex: -1 }, text);

export const panel = (name, tools, ...content) =>
  h("section.panel", { key: name, "aria-label": name }, h("div.bar", heading(name), h("div.tools", tools)), content);

export const button = (text, onclick, props = {}) => h("button", { type: "button", onclick, ...props }, text);
export const link = (href, ...text) => h("a", { href }, text);
export const download = (href, text) => h("a.button", { href, download: "" }, text);
export const badge = (kind, text = kind) => h("span.badge", { class: kind }, text);
export const note = (...text) => h("p.quiet", text);
export const field = (label, control) => h("label.field", { key: label }, h("span", label), control);

/** `choices` are pairs of value and text. */
export const select = (choices, props) =>
  h("select", props, choices.map(([value, text]) => h("option", { key: value, value }, text)));

/** Pairs of name and value. Those with no value are left out. */
export const facts = (pairs) =>
  h("dl.facts", pairs.filter(([, value]) => value || value === 0).map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))));

/** A column is [title, cell(item), classes]: `number` aligns right, `name` may wrap, and `wide` is hidden on a phone. */
export const table = (columns, rows, props = {}) =>
  h("table", h("thead", h("tr", columns.map(([title, , classes]) => h("th", { class: classes }, title)))), h("tbody", props, rows));

export const row = (columns, item, key) =>
  h("tr", { key }, columns.map(([, cell, classes]) => h("td", { class: classes }, cell(item) ?? "–")));

/** The items on the present page of a long list, and the controls that turn it. */
export function paged(key, items) {
  const state = kept(`page of ${key}`, { page: 0 });
  const last = Math.max(0, Math.ceil(items.length / PAGE_ROWS) - 1);
  const page = Math.min(state.page, last);
  const shown = items.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
  const turn = (text, to) =>
    button(text, () => to >= 0 && to <= last && set(state, { page: to }), { "aria-disabled": to < 0 || to > last, class: "turn" });
  const range = `${count(page * PAGE_ROWS + 1)} to ${count(page * PAGE_ROWS + shown.length)} of ${count(items.length)}`;
  return [shown, last > 0 && h("div.pager", { key: "pager" }, turn("Previous", page - 1), h("span.quiet", range), turn("Next", page + 1))];
}

/** A table of items with ids. A column's fourth part, if it has one, gives the value by which its heading sorts. */
export function listing(key, columns, items, empty) {
  const order = kept(`order of ${key}`, { title: null, sign: 1 });
  const valueOf = columns.find(([title]) => title === order.title)?.[3];
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const sorted = valueOf ? items.toSorted((a, b) => order.sign * compare(valueOf(a), valueOf(b))) : items;
  const headed = columns.map(([title, cell, classes, sorts]) => {
    const sort = () => set(order, { title, sign: order.title === title ? -order.sign : 1 });
    const arrow = order.title === title && (order.sign > 0 ? " ↑" : " ↓");
    return [sorts ? button([title, arrow], sort, { class: "plain" }) : title, cell, classes];
  });
  const [shown, pager] = paged(key, sorted);
  return items.length ? [table(headed, shown.map((item) => row(columns, item, item.id))), pager] : note(empty);
}

/** A search field, and the test of whether a text matches it. */
export function search(label) {
  const state = kept(label, { text: "" });
  const oninput = (event) => set(state, { text: event.target.value.trim().toLowerCase() });
  return [h("input", { type: "search", "aria-label": label, placeholder: label, oninput }), (text) => text.toLowerCase().includes(state.text)];
}

/** What to show in place of something that has not been fetched. */
export const waiting = ({ error }) => note(error ? error.message : "Loading…");

/** The head of a view of one emitter or group. */
export const subject = (name, tools, ...content) =>
  h("section.panel.subject", { key: "subject", "aria-label": "Summary" }, h("div.bar", heading(name), h("div.tools", tools)), content);
