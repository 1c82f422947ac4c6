// All decisions, filtered. The filters are in the address, so that it can be kept or sent.
import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { knownEmitters, service } from "./polling.js";
import { decisionsLink } from "./routes.js";
import { download, field, select } from "./widgets.js";

const ROWS = 50;
const CSV_ROWS = 100_000;
const VERDICTS = ["known", "unknown", "undecided"].map((verdict) => [verdict, verdict]);

const utc = (local) => Date.parse(local) && new Date(local).toISOString();

export function decisionsView({ query }) {
  const { decision, emitter, group, source, mismatch } = query;
  const filters = { decision, emitter, group, source, mismatch, since: utc(query.since), until: utc(query.until) };
  const change = (name, value) => location.replace(decisionsLink({ ...query, [name]: value }));
  const bound = (name) => ({ value: query[name] ?? "", onchange: (event) => change(name, event.target.value) });
  // What the address asks for is offered even if the service no longer lists it.
  function choose(name, choices) {
    const unlisted = query[name] && !choices.some(([value]) => value === query[name]);
    return select([["", "Any"], ...choices, ...(unlisted ? [[query[name], query[name]]] : [])], bound(name));
  }
  return feed("Decisions", filters, ROWS,
    download(withQuery("decisions", { ...filters, limit: CSV_ROWS, format: "csv" }), "CSV"),
    h("div.options", { key: "filters" },
      field("Decision", choose("decision", VERDICTS)),
      field("Emitter", choose("emitter", knownEmitters().map(({ id, name }) => [id, name]))),
      field("Group", h("input", { type: "number", min: 1, placeholder: "Any", ...bound("group") })),
      field("Source", choose("source", service.sources.map(({ name }) => [name, name]))),
      field("From", h("input", { type: "datetime-local", ...bound("since") })),
      field("Until", h("input", { type: "datetime-local", ...bound("until") })),
      h("label.tick", h("input", { type: "checkbox", checked: Boolean(mismatch), onchange: (event) => change("mismatch", event.target.checked) }), "Mismatched ids only")));
}
