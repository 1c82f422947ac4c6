// Why a burst or a group was or was not recognised, in plain words.
import { h } from "./dom.js";
import { counted, decibels, listed, score, sentence } from "./format.js";
import { kindsOf, service } from "./polling.js";

const REASONS = {
  "too weak": ({ snr_db, snr_needed_db }) =>
    `It was too weak to judge${snr_db == null ? "" : ` at ${decibels(snr_db)} over the noise`}.` +
    `${snr_needed_db == null ? "" : ` About ${decibels(snr_needed_db)} is needed.`} A better antenna or a nearer receiver would help.`,
  ambiguous: ({ candidates }) =>
    `It fits ${candidates?.length ? listed(candidates) : "several known emitters"} about equally, so none was chosen. If they are one transmitter, merge them.`,
  "another kind of signal": () => "It is not a kind of signal that the model can fingerprint, so it was compared with no emitter.",
  "too short": () => "It was too short to take a fingerprint from.",
  "cut by a gap": () => "Samples were lost while it was on the air, so it was not judged.",
  "overlaps another transmission": () => "Another transmission overlapped it, so its fingerprint could not be trusted.",
  "no signal": () => "No signal was found in these samples.",
};

const WITNESSES = {
  carrier: "Carrier frequency",
  measures: "Measured signal shape",
  network: "Learnt fingerprint",
  keying: "Keying (timing and deviation)",
};

/** The threshold that a decision was held to, if its model is still running. */
export const thresholdOf = (decision) => service.bundles.flatMap(kindsOf).find((kind) => kind.model === decision.model)?.threshold;

function verdict(decision) {
  const { mismatch, claimed_id, reason, emitter, nearest, outlier_score, group } = decision;
  if (mismatch) return `It claims the id ${claimed_id}, but its fingerprint is not that of the transmitter that has been using this id.`;
  if (reason) return REASONS[reason]?.(decision) ?? sentence(`It was not judged: ${reason}`);
  const threshold = thresholdOf(decision);
  const known = decision.decision === "known";
  // Where the score alone would have given the other verdict, the sender's earlier bursts have decided.
  const overruled = threshold != null && outlier_score != null && known !== outlier_score <= threshold;
  const scored = outlier_score == null ? "" : ` It scores ${score(outlier_score)}` +
    `${threshold == null ? "; lower is more alike" : `, and up to ${score(threshold)} counts as a match`}` +
    `${overruled ? ", but the sender's other bursts outweigh this one" : ""}.`;
  if (known) return `It was recognised as ${emitter}.${scored}`;
  if (!nearest) return "It was not recognised, as there is no known emitter of its kind to compare it with.";
  return `It was not recognised. The nearest known emitter is ${nearest}.${scored}${group ? ` It joined group ${group}.` : ""}`;
}

/** `nats` is the log likelihood ratio of the nearest emitter against a stranger: 1 is about 3 to 1, and 3 is 20 to 1. */
function witness([key, nats], nearest) {
  const [size, side] = [Math.abs(nats), nats > 0 ? "for" : "against"];
  const words = size < 1 ? "says little either way" : `speaks ${size < 3 ? "" : "strongly "}${side} ${nearest ?? "the nearest emitter"}`;
  const length = (49 * size) / (size + 4);
  return h("li", { key, class: size >= 1 && side },
    h("svg", { viewBox: "0 0 100 10", "aria-hidden": true },
      h("rect", { x: nats > 0 ? 50 : 50 - length, y: 2, width: length, height: 6 }), h("path", { d: "M50 0V10" })),
    h("span", `${WITNESSES[key] ?? sentence(key.replaceAll("_", " ")).slice(0, -1)} ${words} `,
      h("span.quiet", `(${nats > 0 ? "+" : ""}${nats.toFixed(1)}\u00a0nats)`)));
}

export function explainDecision(decision) {
  const evidence = Object.entries(decision.evidence ?? {}).filter(([, nats]) => Number.isFinite(nats));
  return [h("p", verdict(decision)), evidence.length > 0 && h("ul.evidence", evidence.map((entry) => witness(entry, decision.nearest)))];
}

const STATES = {
  alerting: ({ active, nearest }) =>
    active && nearest
      ? `Its bursts are like each other, and too unlike those of the nearest known emitter, ${nearest}, to be its stray ones.`
      : "It keeps being heard, and matches no known emitter.",
  pending: ({ bursts, nearest }) =>
    `It does not alert, as its ${counted(bursts, "burst")} cannot yet show that it is a transmitter of its own` +
    `${nearest ? ` rather than stray bursts of ${nearest}` : ""}.`,
  changed: ({ nearest }) =>
    `${nearest ?? "A known emitter"} fell silent as this appeared, and is much like it. A new battery or another temperature can do that.`,
  shifted: () => "Most known emitters fell silent as groups like this appeared, all displaced alike. The receiver has probably changed.",
  recognised: ({ nearest }) => `The model now recognises its bursts${nearest ? ` as ${nearest}` : ""}, so it no longer alerts.`,
  dismissed: () => "It was dismissed. It goes on collecting its bursts, without an alert.",
  background: () => "It was first heard during the baseline, so it counts as part of this place and does not alert.",
};

export const explainGroup = (group) =>
  [STATES[group.state]?.(group), !group.active && "The model cannot fingerprint this kind of signal, so it is followed by its frequency, width and length, and cannot be named."]
    .filter(Boolean).join(" ");
