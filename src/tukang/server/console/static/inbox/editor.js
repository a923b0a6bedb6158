// A form for a call's arguments. It gives JSON text, in which what was typed stands as it was typed:
// parsing it here would drop a repeated key, which the service refuses.
import { session } from "../api.js";
import { alertLine, button, el, fill, json, labelled, reporting, visible } from "../view.js";
import { Preview } from "./preview.js";

const PAUSE = 400; // In typing, after which the edit is previewed.
const draftKey = (call) => `edit ${session.name} ${call.id}`;
export const draftOf = (call) => JSON.parse(sessionStorage.getItem(draftKey(call)));
export const dropDraft = (call) => sessionStorage.removeItem(draftKey(call));

/** Text with hidden characters is edited as JSON, since a text box would hide or change them. */
function argument([name, given]) {
  const isPlain = typeof given === "string" && visible(given) === given;
  const text = isPlain ? given : json(given);
  return { name, text, isPlain, isOneLine: !text.includes("\n") };
}

function read({ name, text, isPlain }) {
  if (isPlain) return json(text);
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${name} is not valid JSON: ${error.message}`);
  }
  return text.trim();
}

/** A stray Enter would add a newline that nobody sees to an address or a path. Shift+Enter still does. */
function field(part, changed) {
  const onkeydown = (event) => {
    if (part.isOneLine && event.key === "Enter" && !event.shiftKey && !event.isComposing)
      event.preventDefault();
  };
  const oninput = () => {
    part.text = box.value;
    changed();
  };
  const rows = Math.min(16, part.text.split("\n").length);
  const box = el("textarea", { value: part.text, spellcheck: false, rows, onkeydown, oninput });
  return labelled(visible(part.isPlain ? part.name : `${part.name} (JSON)`), box);
}

export class Editor {
  form = el("div.editor");
  problem = alertLine();
  title = el("h3", { tabIndex: -1 }, "Edit the arguments");
  timer = 0;

  constructor(call, onchange) {
    this.call = call;
    this.onchange = onchange;
    this.draft = draftOf(call) ?? { parts: Object.entries(call.arguments ?? {}).map(argument) };
    this.preview = new Preview(call);
    this.node = [el("section", this.title, this.form), this.preview.node];
    this.draw();
    this.show();
  }

  draw() {
    const { parts, isWhole } = this.draft;
    const toggle = button(
      "Add or remove arguments",
      () => reporting(this.problem, () => this.asOne()),
      "quiet",
    );
    const boxes = parts.map((part) => field(part, () => this.changed()));
    fill(this.form, boxes, !isWhole && toggle, this.problem);
  }

  asOne() {
    this.draft = { parts: [{ name: "Arguments", text: this.read() }], isWhole: true };
    this.draw();
    this.form.querySelector("textarea").focus();
  }

  read() {
    const { parts, isWhole } = this.draft;
    const member = (part) => `\n${json(part.name)}: ${read(part)}`.replaceAll("\n", "\n  ");
    const edit = isWhole ? read(parts[0]) : `{${parts.map(member).join(",")}\n}`;
    if (!edit.startsWith("{")) throw new Error("The arguments must be a JSON object.");
    return edit;
  }

  changed() {
    this.close();
    this.timer = setTimeout(() => this.show(), PAUSE);
    this.onchange();
    try {
      sessionStorage.setItem(draftKey(this.call), JSON.stringify(this.draft));
    } catch {
      dropDraft(this.call); // It is too large to keep, and an older one must not come back in its place.
    }
  }

  show() {
    reporting(this.problem, () => void this.preview.open(this.read()));
  }

  close() {
    clearTimeout(this.timer);
    this.preview.close();
  }
}
