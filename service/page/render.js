// Draws the page from its state, at most once for a run of changes, and holds the state of the parts on show.
import { patch } from "./dom.js";

let describe = () => [];
let due = false;
let held = new Map();
let shown = new Map();

export function mount(page) {
  describe = page;
  render();
}

export function render() {
  if (!due) setTimeout(renderNow);
  due = true;
}

export function renderNow() {
  due = false;
  [held, shown] = [shown, new Map()];
  const focused = document.activeElement;
  const landmarks = ["section", "main"].map((tag) => focused?.closest(tag));
  patch(document.getElementById("page"), describe());
  // When the focused control has gone, the keyboard carries on from the heading above it.
  if (focused && !focused.isConnected) {
    landmarks.find((landmark) => landmark?.isConnected)?.querySelector("h2")?.focus({ preventScroll: true });
  }
}

/** An object that lasts for as long as every rendering asks for it. */
export function kept(key, initial = {}) {
  if (!shown.has(key)) shown.set(key, held.get(key) ?? initial);
  return shown.get(key);
}

export function set(state, changes) {
  Object.assign(state, changes);
  render();
}

export const forget = () => shown.clear();
