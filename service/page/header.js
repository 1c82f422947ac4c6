// The tabs, and the state of the connection.
import { alertCount } from "./alerts.js";
import { h } from "./dom.js";
import { sentence, when } from "./format.js";
import { service } from "./polling.js";
import { button } from "./widgets.js";

const TABS = { "": "Live", emitters: "Emitters", groups: "Groups", decisions: "Decisions", classify: "Classify", edits: "Edits" };

function health() {
  if (service.problem) return ["failed", service.problem.status === 401 ? "signed out" : "no connection"];
  if (!service.heardAt) return ["undecided", "connecting"];
  const troubled = service.sources.find(({ state }) => state === "failed" || state === "silent");
  return troubled ? [troubled.state, `source ${troubled.state}`] : ["running", "connected"];
}

const trouble = ({ message, status }) => [
  h("span", sentence(message), service.heardAt && ` This is how things stood at ${when(service.heardAt)}.`, status !== 401 && " Trying again…"),
  status === 401 && button("Sign in again", () => location.reload()),
];

export function header(view) {
  const [alerts, [state, words]] = [alertCount(), health()];
  document.title = `${service.problem ? "(?) " : alerts ? `(${alerts}) ` : ""}emitterwatch`;
  const tab = ([name, text]) =>
    h("a", { href: `#/${name}`, "aria-current": name === view ? "page" : null }, text, !name && alerts > 0 && h("span.count", { title: "Alerts" }, alerts));
  return [
    h("header", h("h1", "emitterwatch"), h("nav", { "aria-label": "Views" }, Object.entries(TABS).map(tab)), h("span.badge.health", { class: state }, words)),
    h("div.trouble", { key: "trouble", role: "alert" }, service.problem && trouble(service.problem)),
  ];
}
