// One call, from the question to what came of it.
import { address, request, runPath } from "../api.js";
import { settled } from "../presses.js";
import { button, el, fill, json, labelled, visible } from "../view.js";
import { Bar } from "./bar.js";
import { draftOf, dropDraft, Editor } from "./editor.js";
import { argumentsOf, heading, listed, section, why } from "./facts.js";
import { Origins } from "./origins.js";
import { outcome } from "./outcome.js";
import { Preview } from "./preview.js";

const LOST = "The answer was lost. Asking the service whether your decision was recorded…";

export class Review {
  bar = new Bar();
  note = el("div");
  content = el("div.stack");
  isSettled = false;
  isSending = false;
  /** The second step of a decision is on offer. */
  isAsking = false;
  /** What the line of trouble is to say once the service answers again. */
  afterwards = undefined;

  /** `inbox` has `back()`, `next(fate)` and `ask()`, which asks the service and calls `show`. */
  constructor(call, inbox) {
    this.call = call;
    this.inbox = inbox;
    this.title = el("h2", { tabIndex: -1 }, visible(call.tool));
    this.preview = new Preview(call, () => this.enable());
    this.origins = new Origins(call);
    this.facts = [this.preview.node, this.origins.node, argumentsOf(call)];
    const page = el("div.stack", heading(call, this.title, inbox.back), this.note, this.content);
    this.scroll = el("div.scroll", { tabIndex: 0, role: "group", ariaLabel: "The call" }, page);
    this.node = el("article.review", this.scroll, this.bar.node);
    fill(this.note, why({ call }));
    fill(this.content, this.facts);
  }

  get isOver() {
    return Boolean(this.fate) && this.fate.stage !== "waiting";
  }

  async visit() {
    this.title.focus();
    this.bar.place();
    if (!this.isOver) this.preview.open();
    this.editor?.show();
    this.origins.load();
    this.inbox.ask();
    await settled;
    this.isSettled = true;
    this.enable();
  }

  leave() {
    this.preview.close();
    this.editor?.close();
  }

  recheck() {
    (this.editor ?? this).preview.recheck();
    this.origins.load();
  }

  /** A call is approved only once its preview is there, or is known not to come. Deny never waits for it. */
  enable() {
    this.bar.controls.disabled = !this.isOver && (this.isSending || !this.isSettled);
    for (const each of this.bar.controls.querySelectorAll(".approves"))
      each.disabled = this.preview.isLoading;
  }

  show(fate) {
    const before = this.fate;
    this.fate = fate;
    if (this.afterwards !== undefined) this.bar.problem.textContent = this.afterwards;
    this.afterwards = undefined;
    if (json(fate) === json(before ?? null)) return;
    if (this.isOver) return this.close(!before || before.stage === "waiting");
    fill(this.note, why(fate));
    if (fate.verdicts.includes("approve") && draftOf(this.call)) this.edit();
    else this.choose();
  }

  offer(controls, isAsking = false) {
    this.isAsking = isAsking;
    this.bar.offer(controls);
    this.enable();
  }

  deciding(label, verdict, kind, details = () => ({})) {
    const marked = verdict === "approve" && !this.editor ? `${kind}.approves` : kind;
    return this.bar.deciding(label, () => this.decide(verdict, details), marked);
  }

  choose() {
    this.editor?.close();
    this.editor = undefined;
    fill(this.content, this.facts);
    const { verdicts, barred } = this.fate;
    const step = (verdict, label, action, kind) =>
      verdicts.includes(verdict) && button(label, () => action.call(this), kind);
    const last = (verdict, label, kind) => verdicts.includes(verdict) && this.deciding(label, verdict, kind);
    const lead = barred && el("p.muted", visible(barred));
    if (this.call.reason === "unknown_outcome") {
      const decisions = [
        last("deny", "Go on without it", "plain"),
        last("confirm", "It happened", "primary"),
      ];
      return this.offer({
        lead,
        steps: [step("approve", "Run it again…", this.repeat, "danger")],
        decisions,
      });
    }
    const steps = [
      step("deny", "Deny", this.deny, "danger"),
      step("approve", "Edit", this.edit),
      step("answer", "Answer…", this.answer),
    ];
    this.offer({ lead, steps, decisions: [last("approve", "Approve", "primary")] });
  }

  /** The second step of a decision. The second half of a double click does not leave it. */
  ask(lead, decision) {
    const cancel = button("Cancel", (event) => {
      if (event.detail > 1) return;
      if (this.editor) dropDraft(this.call);
      this.stepBack();
    });
    this.offer({ lead, steps: [cancel], decisions: [decision] }, true);
    return cancel;
  }

  stepBack() {
    this.choose();
    this.title.focus();
  }

  /** Enter sends only a reason that was typed, since it is also the key that opens this step. */
  deny() {
    const details = () => ({ reason: json(reason.value) });
    const onkeydown = ({ key, repeat, isComposing }) => {
      if (key === "Enter" && reason.value.trim() && !repeat && !isComposing) this.decide("deny", details);
    };
    const reason = el("input", { onkeydown, maxLength: 1000, placeholder: "Optional. The model reads it." });
    this.ask(labelled("Reason", reason), this.deciding("Deny the call", "deny", "destructive", details));
    reason.focus();
  }

  /** The heading takes the focus: in a field, a second Space would change the argument. */
  edit() {
    this.editor = new Editor(this.call, () => fill(this.bar.problem));
    fill(this.content, this.editor.node, this.origins.node);
    const details = () => ({ edit: this.editor.read() });
    const lead = el("p.muted", "An edit is validated and checked against the policy.");
    this.ask(lead, this.deciding("Approve with edits", "approve", "primary", details));
    this.editor.title.focus();
  }

  answer() {
    const field = el("input", { oninput: () => fill(this.bar.problem) });
    const isText = this.call.parameters?.properties?.value?.type === "string";
    const details = () => {
      if (!isText) JSON.parse(field.value);
      return { value: isText ? json(field.value) : field.value };
    };
    fill(
      this.content,
      this.facts,
      section("The value's schema", el("pre", json(this.call.parameters ?? {}))),
    );
    const lead = labelled(isText ? "Value" : "Value, as JSON", field);
    this.ask(lead, this.deciding("Send the answer", "answer", "primary", details));
    field.focus();
  }

  repeat() {
    const lead = el("p.problem", "If it did happen, it will happen twice.");
    this.ask(lead, this.deciding("Run it a second time", "approve", "destructive")).focus();
  }

  /** `details` gives JSON text for each further member, so that a number keeps its digits. */
  async decide(verdict, details) {
    this.isSending = true;
    this.enable();
    fill(this.bar.problem);
    try {
      const members = Object.entries({ id: json(this.call.id), verdict: json(verdict), ...details() });
      await this.send(verdict, `{${members.map(([name, text]) => `"${name}": ${text}`).join(", ")}}`);
    } catch (error) {
      this.bar.problem.textContent = visible(error.message);
    }
    this.isSending = false;
    this.enable();
    if (this.isOver) this.next.focus();
  }

  /** Whatever the answer, or if none comes, the service is asked how things stand. */
  async send(verdict, body) {
    this.tried = verdict;
    const url = address(`${runPath(this.call.run_id)}/decisions`);
    const error = await request(url, "POST", body).then(
      () => null,
      (failure) => failure,
    );
    if (this.isOver) return;
    const isLost = error && !(error.status < 500);
    this.bar.problem.textContent = isLost ? LOST : visible(error?.message ?? "");
    if (isLost) this.afterwards = "Your decision has not been recorded. The call still waits.";
    else if (error?.status === 401) this.afterwards = "";
    await this.inbox.ask();
  }

  /** The next call never opens by itself, or one click too many would approve it unseen. */
  close(isNew) {
    const { details, tone, line } = outcome(this.fate, this.tried);
    fill(this.note, details);
    if (isNew) this.putAway();
    this.next.textContent = this.fate.successor ? "Review it again" : "Next call";
    this.status.className = `outcome ${tone}`;
    this.status.textContent = line;
  }

  putAway() {
    const hadFocus = this.node.contains(document.activeElement);
    const edit = this.fate.decision?.edit;
    this.leave();
    this.editor = undefined;
    dropDraft(this.call);
    fill(this.content, edit && listed("Arguments as edited", edit), this.facts);
    this.next = button("", (event) => event.detail < 2 && this.inbox.next(this.fate));
    this.status = el("p.outcome", { role: "status" });
    this.offer({ steps: [this.next], outcome: this.status });
    this.scroll.scrollTop = 0;
    if (hadFocus) this.title.focus();
  }
}
