// Where each of a call's values first appeared.
import { get } from "../api.js";
import { el, exact, fill, inert, visible } from "../view.js";
import { section } from "./facts.js";

const TONES = { user: "good", trusted: "busy", untrusted: "bad" };

function source({ source, tool }) {
  if (source === "user") return "the user's words";
  if (!tool) return "an untrusted prompt";
  return `${source === "trusted" ? "a trusted" : "an untrusted"} result of ${visible(tool)}`;
}

function passage(found) {
  const query = found.call_id ? `?${new URLSearchParams({ call: found.call_id })}` : "";
  const href = `#/runs/${encodeURIComponent(found.run_id)}${query}`;
  const quote = el("blockquote", inert(found.before), el("b", visible(found.match)), inert(found.after));
  return el("div", quote, el("a", { href }, `See it in ${source(found)}`));
}

function origin({ argument, value, passages }) {
  const what = el(
    "span.value",
    el("code.muted", exact(argument), ":"),
    " ",
    el("code", exact(value.slice(0, 200))),
  );
  if (!passages.length) return el("li", el("div", what, el("span.from.quiet", "The model wrote it")));
  const [first] = passages;
  const isAlarming = first.source === "untrusted" && passages.length === 1;
  const from = el(`span.from.${TONES[first.source]}`, `${isAlarming ? "Only" : "First"} in ${source(first)}`);
  return el("li", el("details", { open: isAlarming }, el("summary", what, from), passages.map(passage)));
}

export class Origins {
  node = el("div");
  isWanted = true;

  constructor(call) {
    this.call = call;
  }

  /** They never change, so this asks only until it has them. */
  async load() {
    if (!this.isWanted) return;
    this.isWanted = false;
    const show = (...content) => fill(this.node, section("Where the values come from", ...content));
    try {
      const { origins, cut } = await get(`pending/${this.call.id}/origins`);
      const warning = cut && el("p.muted", "Some values, or some earlier turns, could not be searched.");
      if (origins.length) show(el("ul.origins.card", origins.map(origin)), warning);
      else fill(this.node);
    } catch (error) {
      this.isWanted = true;
      show(el("p.note.warn", `Not known yet. ${visible(error.message)}`));
    }
  }
}
