// A run's page: its facts and its answer, the steps, and what the caller can do with it.
import { get, hashQuery, number, poll, runPath, send } from "../api.js";
import { replyBox } from "../starter.js";
import { alertLine, badge, button, duration, el, fill, inert, reporting, tokens, visible } from "../view.js";
import { confirmCancel, confirmUndo } from "./dialogs.js";
import { follow } from "./follow.js";
import { prose } from "./parts.js";
import { questionForm } from "./question.js";
import { LONGEST_TITLE, Steps } from "./steps.js";

const ENDED = ["done", "failed", "cancelled", "undone"];
const stat = (name, value) => value && el("div", el("dt", name), el("dd", value));

function elapsed(seconds) {
  const whole = Math.floor(seconds);
  if (whole < 60) return duration(seconds);
  const minutes = `${Math.floor(whole / 60) % 60} min ${whole % 60} s`;
  return whole < 3600 ? minutes : `${Math.floor(whole / 3600)} h ${minutes}`;
}

class RunPage {
  usage = { input_tokens: 0, output_tokens: 0 };
  steps = new Steps((question) => questionForm(question, () => this.refresh()));
  title = el("h1.prose");
  stats = el("dl.stats.card");
  clock = el("span");
  answer = el("section.answer.card");
  waits = el(
    "p.note.warn.line.waits",
    "A call waits for a person.",
    button("Show it", () => this.showWaiting(), "quiet"),
  );
  actions = el("div.line.actions");
  reply = el("div.reply");
  broken = alertLine();
  problem = alertLine();
  first = null;
  box = null;

  constructor(signal, id) {
    this.id = id;
    this.linked = hashQuery().get("call");
    const trail = el("p.muted", el("a", { href: "#/runs" }, "Runs"), " / ", el("code", visible(id)));
    const heading = el("div.line.heading", el("header", trail, this.title), this.actions);
    const parts = [
      this.broken,
      this.problem,
      this.stats,
      this.waits,
      this.answer,
      this.steps.node,
      this.reply,
    ];
    this.node = el("main.page.run", heading, parts);
    this.refresh = follow(signal, id, this);
    poll(signal, 500, () => this.tick());
  }

  piece = (event) => this.steps.piece(event);

  showWaiting() {
    this.node.querySelector(".asking:not(:empty)").parentElement.focus();
  }

  add(event) {
    this.first ??= event;
    if (event.type !== "erased") this.last = event;
    for (const name in this.usage) this.usage[name] += event.usage?.[name] ?? 0;
    this.steps.add(event);
    if (event.type === "finished" && event.status === "done" && event.output)
      fill(this.answer, el("h2", "Answer"), prose(event.output));
    if (event.type === "finished" && event.status === "undone" && this.answer.firstChild)
      this.answer.firstChild.textContent = "Answer, from before the undo";
    if (event.type === "erased" && this.status) location.reload(); // What is drawn is no longer kept.
    if (this.status) this.describe();
  }

  describe() {
    const { prompt, principal, model, conversation, labels = {} } = this.first;
    const title = prompt.length > LONGEST_TITLE ? `${prompt.slice(0, LONGEST_TITLE)}…` : prompt;
    const own = Object.entries(labels).filter(([name]) => !name.startsWith("tukang."));
    const facts = {
      Principal: principal ?? "none",
      Model: model || "none",
      Calls: String(this.steps.cards.size),
      Tokens: tokens(this.usage),
      Conversation: conversation ?? "",
      Labels: own.map((label) => label.join("=")).join(", "),
    };
    const shown = JSON.stringify([this.status, facts]);
    if (shown === this.shown) return; // Drawing it again would drop a selection.
    this.shown = shown;
    this.title.textContent = inert(
      title || (this.first.source === "client" ? "Calls from a client" : "No prompt"),
    );
    const rest = Object.entries(facts).map(([name, value]) => stat(name, visible(value)));
    fill(this.stats, stat("Status", badge(this.status)), stat("Elapsed", this.clock), rest);
    this.tick();
  }

  tick() {
    if (!this.status) return;
    const until = Math.max(number(this.last.at), ENDED.includes(this.status) ? 0 : Date.now() / 1000);
    const text = elapsed(until - number(this.first.at));
    if (text !== this.clock.textContent) this.clock.textContent = text;
  }

  /** The service says what the status is. Events alone cannot tell that a run's process has died. */
  stand(status, actions) {
    // A failed action is old news once the run has moved on, or the service is back.
    if (status !== this.status || this.broken.textContent) fill(this.problem);
    const isFirstLook = !this.status;
    this.status = status;
    this.describe();
    if (isFirstLook) this.steps.cards.get(this.linked)?.reveal();
    if (String(actions) === this.offered) return;
    this.offered = String(actions);
    this.node.classList.toggle("answerable", actions.includes("answer"));
    const buttons = this.buttons();
    fill(
      this.actions,
      actions.map((action) => buttons[action]),
    );
    this.box ??= actions.includes("reply") ? replyBox(this.first) : null;
    fill(this.reply, actions.includes("reply") && this.box);
  }

  buttons() {
    const path = (action) => `${runPath(this.id)}/${action}`;
    const act = (action, body) => reporting(this.problem, () => send(path(action), body).then(this.refresh));
    const plan = async () => confirmUndo((await get(path("undo"))).steps, (skip) => act("undo", { skip }));
    return {
      cancel: button("Cancel run", () => confirmCancel(() => act("cancel")), "danger"),
      resume: button("Resume run", () => act("resume")),
      undo: button("Undo…", () => reporting(this.problem, plan)),
      reply: button("Reply", () => this.reply.querySelector("textarea").focus()),
    };
  }
}

export const runPage = (signal, id) => new RunPage(signal, id).node;
