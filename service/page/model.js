// The running bundles, and retraining.
import { withQuery } from "./api.js";
import { action, correct } from "./corrections.js";
import { h } from "./dom.js";
import { dotted, megahertz, sampleRate, score, sentence } from "./format.js";
import { kindsOf, remote, service } from "./polling.js";
import { badge, download, facts, note, panel } from "./widgets.js";

const RETRAINING = { running: "retraining", swapped: "new model in use", kept: "old model kept", failed: "retraining failed" };

const bundleFacts = (bundle) => [
  h("div.controls", h("span", dotted(bundle.name, `version ${bundle.model}`, bundle.device)), download(withQuery("model/bundle", { name: bundle.name }), "Export")),
  kindsOf(bundle).map((kind) =>
    facts([["Kind", kind.name], ["Centre", megahertz(kind.centre_hz)], ["Rate", sampleRate(kind.rate_hz)], ["Threshold", score(kind.threshold)]])),
];

export function modelPanel() {
  const { state, message } = remote("retrain", "retrain", 1500).value ?? {};
  return panel("Model", state && state !== "running" && action("Retrain", () => correct("Retraining has begun.", "retrain")),
    RETRAINING[state] && h("p", { key: "retraining", role: "status" }, badge(state, RETRAINING[state]), " ", message && sentence(message)),
    service.bundles.length ? service.bundles.map(bundleFacts) : note("There is no model yet."));
}
