// A form for a call's arguments. What is not touched is sent back exactly as it came.
import { parse } from "./api.js";
import { alertLine, button, el, fill, json, labelled, reporting, visible } from "./view.js";

/** Text with hidden characters is edited as JSON, since a text box would hide or change them. */
function field(name, given) {
  const isPlain = typeof given === "string" && visible(given) === given;
  const value = isPlain ? given : json(given);
  const box = el("textarea", { value, spellcheck: false, rows: Math.min(16, value.split("\n").length) });
  const read = () => {
    try {
      return isPlain ? box.value : parse(box.value);
    } catch (error) {
      throw new Error(`${name} is not valid JSON: ${error.message}`);
    }
  };
  return { name, read, node: labelled(visible(isPlain ? name : `${name} (JSON)`), box) };
}

export function editor(values) {
  const parts = Object.entries(values).map(([name, value]) => field(name, value));
  const form = {
    node: el("div.editor"),
    read: () => Object.fromEntries(parts.map((part) => [part.name, part.read()])),
  };
  const asOne = () => {
    const whole = field("Arguments", form.read());
    form.read = () => {
      const edit = whole.read();
      if (edit && Object.getPrototypeOf(edit) === Object.prototype) return edit;
      throw new Error("The arguments must be a JSON object.");
    };
    fill(form.node, whole.node).querySelector("textarea").focus();
  };
  const problem = alertLine();
  const toggle = button("Add or remove arguments", () => reporting(problem, asOne), "quiet");
  fill(
    form.node,
    parts.map((part) => part.node),
    toggle,
    problem,
  );
  return form;
}
