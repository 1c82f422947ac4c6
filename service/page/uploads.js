// Choosing recordings, saying what their names do not, and packing them for the service.
import { h } from "./dom.js";
import { field, select } from "./widgets.js";

const COMPANION = /\.(sigmf-meta|hdr)$/i;
const FORMATS = [["", "From the file"], ...["cu8", "cs8", "cs16", "cf32"].map((name) => [name, name])];
const FIELDS = { format: "Format", rate: "Sample rate", freq: "Centre frequency" };

export const tick = (name, text) => h("label.tick", { key: name }, h("input", { type: "checkbox", name }), text);

export const optionFields = (...more) =>
  h("div.options",
    field(FIELDS.format, select(FORMATS, { name: "format" })),
    field(FIELDS.rate, h("input", { name: "rate", placeholder: "as in 250k", autocomplete: "off" })),
    field(FIELDS.freq, h("input", { name: "freq", placeholder: "as in 433.92M", autocomplete: "off" })),
    tick("cut", "Each file is one burst, already cut"), more);

export const optionsOf = ({ format, rate, freq, cut }) =>
  ({ format: format.value, rate: rate.value.trim(), freq: freq.value.trim(), cut: cut.checked });

/** The service's advice names its options. Here they are fields. */
export const inPageTerms = (message) =>
  message.replace(/--(format|rate|freq)\b(?:, or \?\w+=)?/g, (_, name) => `the “${FIELDS[name]}” field`);

/** The files of each recording: its samples, and any metadata that goes with them. Like-named files pair up in order. */
export function recordings(files) {
  const all = [...files].map((file, index, list) => ({ file, copy: list.slice(0, index).filter(({ name }) => name === file.name).length }));
  const [companions, samples] = [true, false].map((wanted) => all.filter(({ file }) => COMPANION.test(file.name) === wanted));
  const describes = (companion, { file, copy }) => companion.copy === copy && `${file.name}.`.startsWith(companion.file.name.replace(COMPANION, "."));
  // Metadata may name its samples inside, where only the service reads it.
  const unmatched = companions.filter((companion) => !companion.copy && !samples.some((each) => describes(companion, each)));
  return (samples.length ? samples : companions).map((each) => ({
    name: each.file.name,
    copy: each.copy,
    files: [...new Set([each, ...companions.filter((companion) => describes(companion, each)), ...unmatched])].map(({ file }) => file),
  }));
}

/** The names in one upload must differ, and what they say of rate and frequency must stay. */
export function upload(...chosen) {
  const parts = new Map(chosen.flatMap(({ files, copy }) => files.map((file) => ["_".repeat(chosen.length > 1 ? copy : 0) + file.name, file])));
  const body = new FormData();
  for (const [name, file] of parts) body.append("file", file, name);
  return body;
}
