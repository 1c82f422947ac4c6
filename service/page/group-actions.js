// What can be done about a group.
import { action, correct } from "./corrections.js";
import { form, mergeForm, nameInput, typedName } from "./forms.js";

const enrol = ({ id }, name) => correct(`Group ${id} is now ${name}.`, `unknowns/${id}/enrol`, "POST", { name });
const merge = ({ id }, name) => correct(`Group ${id} is merged into ${name}.`, `unknowns/${id}/enrol`, "POST", { name, merge: true });

// Each takes what to do with the emitter that the group has become.
export const enrolForm = (group, then, ...more) =>
  form(`enrol ${group.id}`, nameInput("Name this emitter"), "Enrol", (fields) => enrol(group, typedName(fields)).then(then), more);

export const mergeGroupForm = (group, then) => mergeForm(group.id, ({ name }) => merge(group, name).then(then));

export const confirmButton = (group, then) => action("Confirm", () => merge(group, group.nearest).then(then), { class: "primary" });

export const dismissButton = ({ id }) => action("Dismiss", () => correct(`Group ${id} is dismissed.`, `unknowns/${id}/dismiss`));
