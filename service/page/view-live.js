// The first view: alerts, and the air as it is now.
import { alertsPanel, noticesPanel } from "./alerts.js";
import { baselinePanel } from "./baseline.js";
import { h } from "./dom.js";
import { feed } from "./feed.js";
import { sourcesPanel } from "./sources.js";
import { waterfallPanel } from "./waterfall.js";

export const liveView = () =>
  h("div.columns",
    h("div", alertsPanel(), noticesPanel(), baselinePanel()),
    h("div", waterfallPanel(), feed("Latest decisions", {}, 10), sourcesPanel()));
