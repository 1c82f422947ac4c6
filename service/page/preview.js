// The envelope and spectrum of an example burst.
import { area } from "./charts.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { remote } from "./polling.js";
import { kept, set } from "./render.js";
import { download, note, panel, waiting } from "./widgets.js";

const REFRESH_MS = 60_000;
const RANGE_DB = 60;

function figures({ waveform = [], spectrum_db = [] } = {}, props = {}) {
  const floorDb = Math.max(-RANGE_DB, Math.min(...spectrum_db));
  return h("div.preview", props,
    h("figure", area("Envelope", waveform, 0), h("figcaption", "Envelope")),
    h("figure", area("Spectrum", spectrum_db, floorDb), h("figcaption", "Spectrum")));
}

/** Fetched only while it is in view, as there may be many. */
export function thumbnail(path) {
  const state = kept(`thumbnail ${path}`, { visible: false });
  if (state.visible) state.value = remote(path, path, REFRESH_MS).value ?? state.value;
  const created = (node) => new IntersectionObserver((changes) => set(state, { visible: changes.at(-1).isIntersecting })).observe(node);
  return figures(state.value, { key: "thumbnail", created });
}

export function examplesPanel(previewPath, examplesPath) {
  const preview = remote("examples", previewPath, REFRESH_MS);
  const examples = preview.value?.examples;
  return panel("Example bursts", examples > 0 && download(examplesPath, "Download SigMF"),
    examples ? [figures(preview.value), note(`The latest of ${counted(examples, "kept burst")}.`)]
    : preview.value || [404, 405].includes(preview.error?.status) ? note("None is kept.") : waiting(preview));
}
