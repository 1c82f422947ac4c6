// The service's events. A browser allows six connections to a host, so one tab holds the stream and passes it on.
import { request } from "./api.js";

const TICK_MS = 400;
const CLAIM_MS = 1500;
const SILENCE_MS = 5000; // a stream can die without closing

const tabs = new BroadcastChannel(`emitterwatch ${location.pathname}`);
const rank = Date.now() + Math.random(); // the oldest tab that wants the stream holds it
let listener = { wanted: () => false };
let connection = null;
let outrankedAt = 0;
let heardAt = 0;

/** `hear(kind, data)` also gets the kind "broken", when the stream ends. */
export function listen(wanted, hear) {
  listener = { wanted, hear };
  tick();
}

function deliver(events) {
  for (const [kind, text] of events) listener.hear?.(kind, JSON.parse(text));
}

function share(events) {
  tabs.postMessage({ events });
  deliver(events);
}

async function open() {
  const controller = (connection = new AbortController());
  heardAt = Date.now();
  try {
    const response = await request("events?waterfall=true", { signal: controller.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", part; response.ok && !(part = await reader.read()).done; heardAt = Date.now()) {
      const blocks = (rest + part.value).split("\n\n");
      rest = blocks.pop();
      share(blocks.map((block) => /^event: (\w+)\ndata: (.*)$/s.exec(block)?.slice(1)).filter(Boolean));
    }
  } catch (error) {
    if (!controller.signal.aborted) console.info("the event stream broke", error);
  }
  if (!controller.signal.aborted) share([["broken", "null"]]);
  controller.abort();
  connection = null;
}

function tick() {
  const holding = !document.hidden && listener.wanted() && Date.now() - outrankedAt > CLAIM_MS;
  if (holding) tabs.postMessage({ rank });
  if (holding && !connection) open();
  else if (!holding || Date.now() - heardAt > SILENCE_MS) connection?.abort();
}

tabs.onmessage = ({ data }) => {
  if (data.events) deliver(data.events);
  else if (data.rank < rank) outrankedAt = Date.now();
};
setInterval(tick, TICK_MS);
