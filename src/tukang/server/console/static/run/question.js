// The form that answers a tool's question, on the run's own page.
import { address, request, runPath } from "../api.js";
import { alertLine, button, el, json, labelled, reporting, submitting, visible } from "../view.js";
import { folded } from "./parts.js";

/** A control for a value of that schema, and a function that gives the value as JSON text. */
function control(schema) {
  const choices =
    schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" && [true, false]);
  if (choices) {
    const option = (value) =>
      el(
        "option",
        { value: JSON.stringify(value) },
        typeof value === "string" ? visible(value) : json(value),
      );
    const field = el(
      "select",
      { required: true },
      el("option", { value: "" }, "Choose…"),
      choices.map(option),
    );
    return { label: "Your answer", field, read: () => field.value };
  }
  const field = el("input", { required: true });
  if (schema.type === "string")
    return { label: "Your answer", field, read: () => JSON.stringify(field.value) };
  const read = () => {
    JSON.parse(field.value); // Only a check: it is sent as typed, so that a number keeps its digits.
    return field.value;
  };
  return { label: "Your answer, as JSON", field, read, hint: folded("Its schema", json(schema), false) };
}

export function questionForm({ id, run_id, parameters }, then) {
  const { label, field, read, hint } = control(parameters?.properties?.value ?? {});
  const problem = alertLine();
  const decide = async (rest) => {
    await request(address(`${runPath(run_id)}/decisions`), "POST", `{"id": ${JSON.stringify(id)}, ${rest}}`);
    await then();
  };
  const onsubmit = submitting(problem, () => decide(`"verdict": "answer", "value": ${read()}`));
  const decline = button("Do not answer", () => reporting(problem, () => decide('"verdict": "deny"')));
  const buttons = el("div.line", el("button.primary", "Send the answer"), decline);
  const oninput = () => problem.replaceChildren();
  return el("form.answering", { onsubmit, oninput }, labelled(label, field), hint, buttons, problem);
}
