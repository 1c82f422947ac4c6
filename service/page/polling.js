// Keeps the page's copy of the service's state up to date, and knows whether the service answers.
import { api, withQuery } from "./api.js";
import { kept, render, set } from "./render.js";

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 10_000;

/** The last that was heard. `problem` is the error of the latest poll, if it failed. */
export const service = {
  heardAt: null, problem: null, model: {}, bundles: [], groups: [], sources: [],
  emitters: [], inactive: [], removed: [], enrolled_ids: [], mismatched_ids: [],
};

let polls = 0;
let edition = 0;
let timer;

async function models() {
  const model = await api("model");
  const others = await Promise.all((model.bundles ?? []).slice(1).map((name) => api(withQuery("model", { name }))));
  return { model, bundles: [model, ...others].filter((bundle) => bundle.model) };
}

export async function poll() {
  clearTimeout(timer);
  const number = ++polls;
  const news = await Promise.all([models(), api("unknowns"), api("emitters"), api("sources")]).then(
    (parts) => Object.assign({ heardAt: Date.now(), problem: null }, ...parts),
    (problem) => ({ problem }),
  );
  if (number !== polls) return; // a later one has overtaken it
  set(service, news);
  timer = setTimeout(poll, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
}

/** After a change: read everything again. */
export function reload() {
  edition += 1;
  return poll();
}

/**
 * The `value` at a path, or its `error`, for a part that is on show. It is fetched again once it is older than
 * `maxAgeMs`. While another path loads, the `slot` keeps its last value.
 */
export function remote(slot, path, maxAgeMs = POLL_MS / 2) {
  const entry = kept(`remote ${slot}`);
  const wanted = `${edition} ${path}`;
  const lasts = entry.error && entry.error.status !== 404 ? POLL_MS : maxAgeMs;
  if (!service.problem && (entry.wanted !== wanted || (!entry.loading && Date.now() - entry.at > lasts))) {
    Object.assign(entry, { wanted, loading: true });
    const settle = (result) => entry.wanted === wanted && set(entry, { ...result, loading: false, at: Date.now() });
    api(path).then((value) => settle({ value, path, error: null }), (error) => settle({ error }));
  }
  return entry;
}

export const kindsOf = (bundle) => bundle.kinds ?? [bundle];
export const knownEmitters = () => [...service.emitters, ...service.inactive];

document.addEventListener("visibilitychange", () => (document.hidden ? render() : poll()));
