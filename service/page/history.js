// One emitter's or group's history: when it was heard, and its carrier, level and score.
import { withQuery } from "./api.js";
import { bars, dots } from "./charts.js";
import { details } from "./decision-table.js";
import { h } from "./dom.js";
import { thresholdOf } from "./explain.js";
import { clock, count, counted, day, decibels, duration, kilohertz, listed, megahertz, score } from "./format.js";
import { remote } from "./polling.js";
import { kept, set } from "./render.js";
import { button, note, panel, waiting } from "./widgets.js";

const RANGES = { Hour: 3600e3, Day: 86400e3, Week: 7 * 86400e3, All: null };
const BINS = 72;
const REFRESH_MS = 5000;
const LONG_REFRESH_MS = 60_000; // a history too long to draw whole costs the service more, and changes less

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** `sender` is { emitter: id } or { group: id }. */
const latest = (sender) => remote("latest", withQuery("decisions", { ...sender, limit: 1 }), REFRESH_MS).value?.decisions[0];

function charts({ points, every }, since, threshold) {
  const times = points.map(({ time }) => Date.parse(time));
  const end = Math.max(times.at(-1), since ? Date.now() : 0);
  const span = [since ?? Math.min(times[0], end - 1000), end];
  const binMs = (span[1] - span[0]) / BINS;
  const counts = Array(BINS).fill(0);
  for (const time of times) counts[Math.min(BINS - 1, Math.floor((time - span[0]) / binMs))] += every;
  function over(title, name, options, remark = (usual) => `median ${options.format(usual)}`) {
    const series = points.map((point, index) => [times[index], point[name]]).filter(([, value]) => value != null);
    return series.length > 0 && dots(title, remark(median(series.map(([, value]) => value))), series, span, options);
  }
  const ids = [...new Set(points.map((point) => point.claimed_id).filter(Boolean))];
  const heard = `${every > 1 ? "about " : ""}${counted(points.length * every, "burst")}, in steps of ${duration(binMs / 1000)}`;
  return [
    bars("Heard", heard, counts, count),
    over("Carrier", "frequency_hz", { format: (hz) => megahertz(hz, 4), leastRange: 1000 }) ||
      over("Carrier offset", "carrier_offset_hz", { format: (hz) => kilohertz(hz, 2), leastRange: 1000 }),
    over("Level over the noise", "snr_db", { format: decibels, leastRange: 6 }),
    over("Score", "outlier_score", { format: score, leastRange: 0, limit: threshold },
      (usual) => `median ${score(usual)}${threshold == null ? "" : `, a match up to ${score(threshold)}`}`),
    h("div.times", { key: "times" }, [span[0], (span[0] + span[1]) / 2, span[1]].map((time) => h("span", day(time), h("br"), clock(time)))),
    every > 1 && note(`One burst in ${count(every)} is drawn. A shorter time shows more.`),
    ids.length > 0 && note(`Ids claimed in this time: ${listed(ids)}.`),
  ];
}

export function historyPanel(sender) {
  const state = kept("history", { range: "All", since: null });
  const timeline = remote("timeline", withQuery("timeline", { ...sender, since: state.since && new Date(state.since).toISOString() }),
    state.long ? LONG_REFRESH_MS : REFRESH_MS);
  if (!timeline.loading) Object.assign(state, { drawnSince: state.since, long: timeline.value?.every > 1 });
  const ranges = Object.entries(RANGES).map(([range, ms]) =>
    button(range, () => set(state, { range, since: ms && Date.now() - ms }), { "aria-pressed": range === state.range }));
  const decision = latest(sender);
  const content = !timeline.value || timeline.error ? waiting(timeline)
    : timeline.value.points.length ? charts(timeline.value, state.drawnSince, decision && thresholdOf(decision))
    : note(state.since ? "It was not heard in this time." : "The history holds none of its bursts.");
  return panel("History", h("div.choices", ranges), content);
}

export function latestPanel(sender) {
  const decision = latest(sender);
  return decision && panel("Its latest burst", null, details(decision));
}
