// Classifies recordings, each by itself, and leaves nothing in the history.
import { api, withQuery } from "./api.js";
import { decisionTable } from "./decision-table.js";
import { h } from "./dom.js";
import { count, counted, sender, sentence } from "./format.js";
import { set } from "./render.js";
import { inPageTerms, optionFields, optionsOf, recordings, tick, upload } from "./uploads.js";
import { heading, note, paged, panel } from "./widgets.js";

const state = { chosen: [], results: [] }; // it outlasts a look at an emitter

async function classify(fields) {
  const path = withQuery("classify", { ...optionsOf(fields), together: fields.together.checked });
  const results = state.chosen.map((recording) => ({ recording, open: null }));
  set(state, { results });
  for (const result of results) {
    if (state.results !== results) return;
    try {
      const { decisions } = await api(path, "POST", upload(result.recording));
      set(result, { decisions: decisions.map((decision, index) => ({ ...decision, id: index + 1 })) });
    } catch (error) {
      set(result, { message: sentence(inPageTerms(error.message)) });
    }
  }
}

function choose(files, form) {
  if (!files.length) return;
  state.chosen = recordings(files);
  form.elements.files.value = ""; // so that the same file can be chosen again
  classify(form.elements);
}

function tally(decisions) {
  const counts = new Map();
  for (const name of decisions.map(sender)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const senders = [...counts].sort((a, b) => b[1] - a[1]).map(([name, number]) => `${name} (${count(number)})`);
  return `${counted(decisions.length, "decision")}: ${senders.join(", ")}.`;
}

function resultPanel(result, index) {
  const { recording: { name, copy }, decisions, message } = result;
  const title = copy ? `${name} (${copy + 1})` : name;
  const [shown, pager] = paged(`result ${index}`, decisions ?? []);
  return h("section.panel", { key: index, "aria-label": title }, h("div.bar", heading(title)),
    message ? h("p.message", { role: "alert" }, message)
    : !decisions ? note("Classifying…")
    : !decisions.length ? note("No bursts were found. Check the format and the sample rate.")
    : [h("p", tally(decisions)), decisionTable(shown, result, ["Burst", ({ id }) => id]), pager]);
}

export function classifyView() {
  const handled = (work) => (event) => {
    event.preventDefault();
    work?.(event, event.currentTarget);
  };
  const form = h("form", {
    onsubmit: handled((_, { elements }) => (state.chosen.length ? classify(elements) : elements.files.click())),
    ondragover: handled(),
    ondrop: handled((event, target) => choose(event.dataTransfer.files, target)),
  },
    h("label.drop", "Drop recordings here, or choose them",
      h("input", { type: "file", name: "files", multiple: true, onchange: ({ target }) => choose(target.files, target.form) })),
    note("Fill these in only where a file's name or header does not say."),
    optionFields(tick("together", "All bursts in a file are from one transmitter")),
    h("div.controls", h("button", state.chosen.length ? "Classify again" : "Classify")));
  return h("div.columns", h("div", panel("Classify recordings", null, form)), h("div", state.results.map(resultPanel)));
}
