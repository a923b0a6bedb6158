// A run's events as a tree of steps. What happened under a call is drawn inside that call.
import { duration, el, inert, runLink, tokens, visible } from "../view.js";
import { CallCard, Group } from "./call.js";
import { aside, by, clock, folded, moment, prose } from "./parts.js";

const ENDINGS = {
  done: "Done",
  paused: "Paused",
  failed: "Failed",
  cancelled: "Cancelled",
  undone: "Undone",
};
export const LONGEST_TITLE = 160;

export class Steps {
  node = el("ol.timeline");
  cards = new Map();
  drafts = new Map(); // By parent, since sub-agents write side by side.

  constructor(answering) {
    this.answering = answering;
  }

  add(event) {
    this.drafts.get(event.parent)?.remove();
    this.drafts.delete(event.parent);
    (event.call_id ? this.card(event) : this)[event.type]?.(event);
  }

  piece(event) {
    if (event.type === "progress") this.cards.get(event.call_id)?.progress(event);
    if (event.type !== "text") return;
    if (!this.drafts.has(event.parent))
      this.drafts.set(event.parent, this.step(event, [this.speaker(event), "writing…"], el("p.prose")));
    this.drafts.get(event.parent).lastChild.append(inert(event.text));
  }

  /** `heading` is a title, or a title and its detail. */
  step(event, heading, ...content) {
    const [title, detail] = [heading].flat();
    const when = (event.type === "started" || event.type === "resumed" ? moment : clock)(event.at);
    const item = el("li", el("div.line", el("strong", title), el("span.muted", detail), when), content);
    (this.cards.get(event.parent)?.steps ?? this.node).append(item);
    return item;
  }

  group(calls = []) {
    const group = new Group();
    for (const call of calls) this.cards.set(call.id, new CallCard(group, call, this.answering));
    return calls.length > 0 && group.node;
  }

  card(event) {
    if (!this.cards.has(event.call_id))
      this.step(event, "Call", this.group([{ id: event.call_id, name: event.tool }]));
    return this.cards.get(event.call_id);
  }

  speaker = ({ parent }) =>
    parent ? `Model under ${visible(this.cards.get(parent)?.name ?? "a call")}` : "Model";
  cost = ({ usage = {}, seconds }) => `${duration(seconds)} · tokens: ${tokens(usage)}`;
  after = ({ after }) => after && el("p.muted", "It goes on from run ", runLink(after), ".");
  instructions = ({ instructions }) => instructions && folded("Instructions", instructions, false);

  started(event) {
    const title = event.dry_run ? "Started as a dry run" : "Started";
    const source = event.source === "client" ? "by a Toolbox or an MCP client" : "";
    const taint = event.tainted_by && el("p.note.warn", "The prompt is marked as untrusted.");
    const prompt = event.prompt.length > LONGEST_TITLE && prose(event.prompt);
    this.step(event, [title, source], prompt, taint, this.after(event), this.instructions(event));
  }

  reply(event) {
    const { text, calls } = event.message;
    const item = this.step(event, [this.speaker(event), this.cost(event)], prose(text), this.group(calls));
    if (!event.parent) this.lastWords = { item, text };
  }

  requested(event) {
    const who = this.cards.get(event.parent)?.name ?? `the ${event.origin}`;
    this.step(event, `Requested by ${visible(who)}`, prose(event.text), this.group(event.calls));
    if (event.undoes) this.cards.get(event.calls[0].id).undoes = this.cards.get(event.undoes);
  }

  finished(event) {
    const error = event.error && el("p.note.bad", inert(event.error));
    const until = event.until && el("p.muted", "Until ", moment(event.until), " at the latest.");
    this.step(event, ENDINGS[event.status] + by(event), error, until).classList.add(event.status);
    if (event.status === "done" && event.output && event.output === this.lastWords?.text)
      this.lastWords.item.querySelector("strong").textContent = "The model's answer";
  }

  resumed(event) {
    const isFirstStep = this.node.children.length === 1; // A service takes up each run that it has recorded.
    if (isFirstStep && !event.by && !event.model && !event.asked) return;
    const asked = Object.entries(event.asked ?? {}).map(([name, value]) => aside(`${name}: ${value}`));
    this.step(event, [`Resumed${by(event)}`, event.model && `on ${visible(event.model)}`], ...asked);
  }

  briefed(event) {
    const title = event.agent ? `Handed to ${visible(event.agent.join(" > "))}` : "Briefed";
    const tools = event.tools && aside(`Tools: ${event.tools.join(", ")}`);
    this.step(event, [title, event.model && `on ${visible(event.model)}`], tools, this.instructions(event));
  }

  steered(event) {
    const skipped = event.skip && aside(`But not ${event.skip.join(", ")}`);
    this.step(event, `${visible(event.by)} asked to ${event.action}`, skipped);
  }

  joined = (event) => this.step(event, "Its turn came", this.after(event));
  erased = (event) => this.step(event, `Content erased${by(event)}`);
  recalled = (event) => this.step(event, "Recalled what the conversation knows");
  consulted = (event) => this.step(event, ["A tool consulted the model", this.cost(event)]);
  compacted = (event) => this.step(event, "The conversation was shortened", prose(event.summary));
  delegated = (event) => this.step(event, `${this.speaker(event)} was given a task`, prose(event.prompt));
  heard = (event) =>
    this.step(event, "The model was told of earlier calls", prose(event.text || "Nothing new."));
  notice = (event) =>
    this.step(
      event,
      event.limit ? `Tools are off: ${visible(event.limit)}` : "The model was told",
      prose(event.text),
    );
}
