// Numbers and times as text. A missing value gives null, and no value breaks across lines.
const STAMP = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" }); // ISO order, local time

const present = (format) => (value, ...more) => (value == null ? null : format(value, ...more));
const unit = (number, name) => `${number}\u00a0${name}`;

export const count = present((number) => number.toLocaleString("en"));
export const counted = (number, noun) => unit(count(number), number === 1 ? noun : `${noun}s`);
export const score = present((value) => value.toFixed(2));
export const decibels = present((db) => unit(Math.round(db), "dB"));
export const kilohertz = present((hz, digits = 1) => unit((hz / 1e3).toFixed(digits), "kHz"));
export const megahertz = present((hz, digits = 3) => unit((hz / 1e6).toFixed(digits), "MHz"));
export const baud = present((hz) => unit(count(Math.round(hz)), "Bd"));
export const sampleRate = present((hz) => (hz < 1e6 ? unit(+(hz / 1e3).toFixed(1), "kS/s") : unit(+(hz / 1e6).toFixed(3), "MS/s")));
export const carrier = (heard) => megahertz(heard.frequency_hz) ?? kilohertz(heard.carrier_offset_hz);

export const duration = present((seconds) => {
  const scales = [[2 * 86400, 86400, "d"], [2 * 3600, 3600, "h"], [90, 60, "min"], [1, 1, "s"], [1e-3, 1e-3, "ms"]];
  const [, size, name] = scales.find(([from]) => seconds >= from) ?? [0, 1e-6, "µs"];
  return unit(+(seconds / size).toFixed(seconds < 10 * size ? 1 : 0), name);
});

export const stamp = present((time) => STAMP.format(new Date(time)).replace(" ", "\u00a0"));
export const day = (time) => stamp(time).slice(0, 10);
export const clock = (time) => stamp(time).slice(11);

/** The date is left out only if it is today's. */
export const when = present((time) => (day(time) === day(Date.now()) ? clock(time) : stamp(time).slice(0, 16)));

export const sentence = (text) => text.replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/(?<![.?!])$/, ".");
export const listed = (names) => new Intl.ListFormat("en-GB").format(names);
export const dotted = (...parts) => parts.filter(Boolean).join("\u00a0· ");

export const modulation = (group) => (group.modulation === "unknown" ? null : group.modulation?.toUpperCase());
export const sender = (decision) =>
  decision.mismatch
    ? `claims ${decision.claimed_id}`
    : decision.emitter ?? (decision.group ? `group ${decision.group}` : decision.claimed_id ?? decision.reason ?? "stranger");
