// Starts the page, and shows the view that the address names.
import { outcome } from "./corrections.js";
import { h } from "./dom.js";
import { header } from "./header.js";
import { poll, service } from "./polling.js";
import { forget, mount, renderNow } from "./render.js";
import { route } from "./routes.js";
import { classifyView } from "./view-classify.js";
import { decisionsView } from "./view-decisions.js";
import { editsView } from "./view-edits.js";
import { emitterView } from "./view-emitter.js";
import { emittersView } from "./view-emitters.js";
import { groupView } from "./view-group.js";
import { groupsView } from "./view-groups.js";
import { liveView } from "./view-live.js";

const LISTS = { emitters: emittersView, groups: groupsView, decisions: decisionsView, classify: classifyView, edits: editsView };
const SUBJECTS = { emitters: emitterView, groups: groupView };

let place = route();
const keyOf = ({ view, id }) => `${view}/${id}`;

addEventListener("hashchange", () => {
  const moved = keyOf(place) !== keyOf((place = route()));
  if (moved) forget();
  renderNow();
  if (!moved) return;
  scrollTo(0, 0);
  document.querySelector("main h2")?.focus({ preventScroll: true });
});

mount(() => {
  const views = place.id ? SUBJECTS : LISTS;
  const view = Object.hasOwn(views, place.view) ? views[place.view] : liveView;
  return [header(place.view), h("main", { key: keyOf(place) }, service.heardAt && view(place)), outcome()];
});
poll();
