// One waiting call, and the decision on it. Its buttons lie in a bar that content cannot move.
import { get, may, runPath, send } from "./api.js";
import { editor } from "./editor.js";
import {
  alertLine,
  badge,
  button,
  el,
  exact,
  fields,
  fill,
  inert,
  json,
  labelled,
  reporting,
  runLink,
  time,
  visible,
} from "./view.js";

const DONE = {
  approval: { approve: ["approved", "Approved."], deny: ["denied", "Denied. The model is told."] },
  unknown_outcome: {
    confirm: ["confirmed", "Confirmed. It will not run again."],
    deny: ["skipped", "The run goes on without it."],
    approve: ["approved", "Approved to run again."],
  },
};
const section = (title, ...content) => el("section", el("h3", title), ...content);

function why(call) {
  const tool = el("code", visible(call.tainted_by ?? ""));
  const taint =
    call.tainted_by &&
    el("p", "The model had read untrusted text from ", tool, ", which may have steered it.");
  if (call.reason === "unknown_outcome") {
    const advice = "It was started, and no result was recorded. Check where it acts before you decide.";
    return el("div.note.bad", el("strong", "This call may already have happened"), el("p", advice), taint);
  }
  const outward = call.outward && el("p", "Its arguments leave the system.");
  const expiry = call.expires && el("p", "An approval after ", time(call.expires), " is asked for again.");
  const isSaid = !call.rule || (taint && call.rule.startsWith("taint:"));
  const rule = !isSaid && el("p", "The rule: ", el("code", visible(call.rule)));
  return el(
    `div.note.${taint ? "warn" : "quiet"}`,
    el("strong", "Why it asks"),
    rule,
    taint,
    outward,
    expiry,
  );
}

function drawn({ problem, kind, fields: labels, text, cut }) {
  if (problem) return el("p.note.warn", `No preview. ${visible(problem)}`);
  const tone = (line) => ({ "+": "added", "-": "removed", "@": "hunk" })[line[0]] ?? "same";
  const lines = () => text.split("\n").map((line) => el(`span.${tone(line)}`, exact(line)));
  const body =
    kind === "diff"
      ? el("pre.diff", text ? lines() : el("span", "No line changes."))
      : el(`pre.${kind}`, exact(text));
  const warning = cut && el("p.note.warn", "This preview is cut short. The arguments below are whole.");
  return [warning, el("div.card.preview", fields(labels, "dl.headers"), body)];
}

function argumentsOf({ arguments: given = {}, resolved = {} }) {
  const listed = (value) => json([value ?? ""].flat().filter((each) => each !== ""));
  const differing = Object.entries(resolved).filter(([name, value]) => listed(value) !== listed(given[name]));
  return [
    section(
      "Exact arguments",
      Object.keys(given).length ? fields(given, "dl.fields.card") : el("p.muted", "None."),
    ),
    differing.length > 0 &&
      section("As the policy saw them", fields(Object.fromEntries(differing), "dl.fields.card")),
  ];
}

class Review {
  problem = alertLine();
  bar = el("fieldset", { disabled: true });
  content = el("div.stack");
  preview = el("div");

  constructor(call, inbox) {
    Object.assign(this, { call, inbox });
    this.title = el("h2", { tabIndex: -1 }, visible(call.tool));
    const who = call.principal ? `For ${visible(call.principal)} · ` : "";
    const head = el(
      "header",
      button("← Inbox", inbox.back, "quiet.back"),
      el("div.line", this.title, badge(`${call.risk} risk`), runLink(call.run_id, "Open the run")),
      el("p.muted", who, time(call.at), call.prompt && ` · “${inert(call.prompt.slice(0, 300))}”`),
    );
    this.facts = [this.preview, argumentsOf(call)];
    const page = el("div.scroll", el("div.stack", head, why(call), this.content));
    this.node = el("article.review", page, el("footer", this.problem, this.bar));
    this.choose();
    this.load();
  }

  focus = () => this.title.focus();

  /** Nothing can be decided until the preview is there, or is known not to come. */
  async load() {
    const shown = await get(`pending/${this.call.id}/preview`).catch((error) => ({ problem: error.message }));
    if (shown) fill(this.preview, section("Preview", drawn(shown)));
    this.bar.disabled = false;
  }

  offer(...controls) {
    this.problem.textContent = "";
    fill(this.bar, controls);
  }

  choose() {
    fill(this.content, this.facts);
    if (!may("review"))
      return this.offer(el("p.muted", "Your token lacks the review role, so it cannot decide."));
    const once = (label, action, kind) => button(label, (event) => event.detail < 2 && action(), kind);
    if (this.call.reason === "approval") {
      const approve = once("Approve", () => this.decide({ verdict: "approve" }), "primary");
      return this.offer(
        once("Deny", () => this.deny(), "danger"),
        once("Edit", () => this.edit(), "plain"),
        approve,
      );
    }
    this.offer(
      once("Run it again…", () => this.repeat(), "danger.apart"),
      once("Go on without it", () => this.decide({ verdict: "deny" }), "plain"),
      once("It happened", () => this.decide({ verdict: "confirm" }), "primary"),
    );
  }

  /** The second step of a decision. The second half of a double click does not take it. */
  ask(lead, label, kind, decision) {
    const cancel = button("Cancel", (event) => event.detail < 2 && (this.choose(), this.focus()));
    this.offer(
      lead,
      cancel,
      button(label, (event) => event.detail < 2 && this.decide(decision), kind),
    );
    return cancel;
  }

  deny() {
    const decision = () => ({ verdict: "deny", reason: reason.value });
    const onkeydown = (event) => {
      if (event.key === "Enter" && !event.repeat && !event.isComposing) this.decide(decision);
    };
    const reason = el("input", { onkeydown, maxLength: 1000, placeholder: "Optional. The model reads it." });
    this.ask(labelled("Reason", reason), "Deny the call", "destructive", decision);
    reason.focus();
  }

  edit() {
    const form = editor(this.call.arguments ?? {});
    fill(this.content, section("Edit the arguments", form.node));
    const lead = el("p.muted", "An edit is validated and checked against the policy again.");
    this.ask(lead, "Approve with edits", "primary", () => ({ verdict: "approve", edit: form.read() }));
    form.node.querySelector("textarea, button").focus();
  }

  repeat() {
    const lead = el("p.problem", "If it did happen, it will happen twice.");
    this.ask(lead, "Run it a second time", "destructive", { verdict: "approve" }).focus();
  }

  async decide(decision) {
    this.bar.disabled = this.isSending = true;
    await reporting(this.problem, async () => {
      const body = { id: this.call.id, ...(typeof decision === "function" ? decision() : decision) };
      await send(`${runPath(this.call.run_id)}/decisions`, body);
      const [state, message] = DONE[this.call.reason][body.verdict];
      if (body.edit) fill(this.content, section("Arguments as edited", fields(body.edit, "dl.fields.card")));
      this.close(body.edit ? "Approved with edits. The run shows whether they pass its checks." : message);
      this.inbox.settled(state);
    });
    this.bar.disabled = this.isSending = false;
    if (this.isClosed) this.bar.querySelector("button").focus();
  }

  /** The next call never opens by itself, or one click too many would approve it unseen. */
  close(message) {
    this.isClosed = true;
    const next = button("Next call", (event) => event.detail < 2 && this.inbox.next());
    this.offer(next, el("p", { role: "status" }, message));
  }

  gone() {
    if (this.isClosed || this.isSending) return;
    this.problem.textContent =
      "This call no longer waits: it was decided elsewhere, or its run was cancelled.";
    for (const control of this.bar.querySelectorAll("button")) control.disabled = true;
  }
}

export const review = (call, inbox) => new Review(call, inbox);
