// A form for a call's arguments. It gives JSON text, in which what was typed stands as it was typed:
// parsing it here would drop a repeated key, which the service refuses.
import { alertLine, button, el, fill, json, labelled, reporting, visible } from "./view.js";

function field(name, value, isPlain) {
  const box = el("textarea", { value, spellcheck: false, rows: Math.min(16, value.split("\n").length) });
  const read = () => {
    if (isPlain) return json(box.value);
    try {
      JSON.parse(box.value);
    } catch (error) {
      throw new Error(`${name} is not valid JSON: ${error.message}`);
    }
    return box.value.trim();
  };
  return { name, read, node: labelled(visible(isPlain ? name : `${name} (JSON)`), box) };
}

/** Text with hidden characters is edited as JSON, since a text box would hide or change them. */
function argument([name, given]) {
  const isPlain = typeof given === "string" && visible(given) === given;
  return field(name, isPlain ? given : json(given), isPlain);
}

export function editor(values) {
  const parts = Object.entries(values).map(argument);
  const member = (part) => `\n${json(part.name)}: ${part.read()}`.replaceAll("\n", "\n  ");
  const form = { node: el("div.editor"), read: () => `{${parts.map(member).join(",")}\n}` };
  const asOne = () => {
    const whole = field("Arguments", form.read(), false);
    form.read = () => {
      const edit = whole.read();
      if (edit.startsWith("{")) return edit;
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
