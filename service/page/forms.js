// Forms for corrections. What is wrong is said beside the field, until the field changes.
import { busy } from "./corrections.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { knownEmitters } from "./polling.js";
import { kept, set } from "./render.js";
import { select } from "./widgets.js";

/** `submit(fields)` may throw. `control(props)` describes the field, and `more` follows the button. */
export function form(key, control, verb, submit, ...more) {
  const state = kept(`form ${key}`, { message: "" });
  const id = `message-${encodeURIComponent(key)}`;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy()) return;
    try {
      set(state, { message: "" });
      await submit(event.target.elements);
    } catch (error) {
      set(state, { message: sentence(error.message) });
      setTimeout(() => document.getElementById(id)?.scrollIntoView({ block: "nearest" }));
    }
  }
  return h("form", { key, onsubmit, oninput: () => set(state, { message: "" }) },
    h("div.controls",
      control({ "aria-describedby": id, "aria-invalid": Boolean(state.message) }),
      h("button", { "aria-disabled": busy() }, verb), more),
    h("p.message", { id, role: "alert" }, state.message));
}

export const nameInput = (label, value = "") => (props) =>
  h("input", { name: "name", "aria-label": label, placeholder: label, maxlength: 128, autocomplete: "off", value, ...props });

export function typedName(fields) {
  const name = fields.name.value.trim();
  if (!name) throw new Error("Type a name first");
  return name;
}

/** Chooses an emitter other than `except`, and gives it to `merge`. */
export function mergeForm(key, merge, except = null) {
  const others = knownEmitters().filter(({ id }) => id !== except);
  const choices = [["", "Merge into…"], ...others.map(({ id, name }) => [id, name])];
  const control = (props) => select(choices, { name: "into", "aria-label": "Merge into", ...props });
  return others.length > 0 && form(`merge ${key}`, control, "Merge", (fields) => {
    const into = others.find(({ id }) => id === fields.into.value);
    if (!into) throw new Error("Choose an emitter first");
    return merge(into);
  });
}
