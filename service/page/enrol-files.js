// Enrols an emitter from recordings, or adds their bursts to one.
import { withQuery } from "./api.js";
import { correct } from "./corrections.js";
import { h } from "./dom.js";
import { form, nameInput, typedName } from "./forms.js";
import { inPageTerms, optionFields, optionsOf, recordings, upload } from "./uploads.js";

const chooser = (props) => [h("input", { type: "file", name: "files", multiple: true, "aria-label": "Recordings", ...props }), optionFields()];

async function send(done, fields, query) {
  if (!fields.files.files.length) throw new Error("Choose a recording first");
  try {
    await correct(done, withQuery("emitters", { ...query, ...optionsOf(fields) }), "POST", upload(...recordings(fields.files.files)));
  } catch (error) {
    throw new Error(inPageTerms(error.message));
  }
  fields.files.form.reset();
}

export const addBurstsForm = ({ name }) =>
  form("add", chooser, "Add bursts", (fields) => send(`The bursts are added to ${name}.`, fields, { name, add: true }));

export const enrolFilesForm = () =>
  form("enrol", (props) => [chooser({}), nameInput("Name")(props)], "Enrol", (fields) => {
    const name = typedName(fields);
    return send(`${name} is enrolled.`, fields, { name });
  });
