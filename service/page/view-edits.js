// The corrections that have been made, each with its undo.
import { action, undo } from "./corrections.js";
import { when } from "./format.js";
import { remote } from "./polling.js";
import { badge, listing, panel, waiting } from "./widgets.js";

const COLUMNS = [
  ["Time", ({ time }) => when(time)],
  ["Correction", ({ description }) => description, "name"],
  ["", ({ edit, undone }) => (undone ? badge("undone") : action("Undo", () => undo(edit))), "number"],
];

export function editsView() {
  const log = remote("edits", "edits?limit=1000", 3000);
  const edits = log.value?.edits.map((edit) => ({ ...edit, id: edit.edit }));
  return panel("Edits", null, edits ? listing("edits", COLUMNS, edits, "Nothing has been corrected yet.") : waiting(log));
}
