// Sends changes to the service one at a time, and offers to take the last one back.
import { api } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { reload } from "./polling.js";
import { set } from "./render.js";
import { button } from "./widgets.js";

const SETTLE_MS = 500; // the second half of a double click must not land on whatever has moved under the pointer
const SHOWN_MS = 30_000;
const WORKING = "Waiting for the service…";

const state = { busy: false, text: "", edit: null, failed: false };
let fading;

function say(text, edit = null, failed = false) {
  clearTimeout(fading);
  set(state, { text, edit, failed });
  if (text) fading = setTimeout(say, SHOWN_MS, "");
}

export const busy = () => state.busy;
export const emitterPath = (id) => `emitters/${encodeURIComponent(id)}`;

/** Resolves to the service's answer once the page shows its effect. `done` says what happened. */
export async function correct(done, path, method = "POST", body = undefined) {
  set(state, { busy: true });
  const slow = setTimeout(say, 2 * SETTLE_MS, WORKING);
  try {
    const answer = await api(path, method, body);
    await reload();
    say(done, answer.edit);
    return answer;
  } finally {
    clearTimeout(slow);
    if (state.text === WORKING) say("");
    setTimeout(set, SETTLE_MS, state, { busy: false });
  }
}

function attempt(work) {
  if (!state.busy) work().catch((error) => say(sentence(error.message), null, true));
}

/** A button that makes a correction. */
export const action = (text, work, props = {}) => button(text, () => attempt(work), { key: text, "aria-disabled": state.busy, ...props });

export const undo = (edit) => correct("Undone.", `edits/${edit}/undo`);

export const outcome = () =>
  h("div.outcome", { key: "outcome", role: "status", class: state.failed && "failed" }, state.text && [
    h("span", state.text),
    state.edit != null && action("Undo", () => undo(state.edit), { title: "Ctrl+Z" }),
    button("×", () => say(""), { "aria-label": "Close", class: "plain" }),
  ]);

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input") && event.target.value;
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !typing && state.edit != null) {
    event.preventDefault();
    attempt(() => undo(state.edit));
  }
});
