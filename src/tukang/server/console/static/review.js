// One waiting call, and the decision on it.
import { address, get, may, parse, request, runPath } from "./api.js";
import { Bar } from "./bar.js";
import { editor } from "./editor.js";
import { settled } from "./presses.js";
import {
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
  input: { answer: ["answered", "Answered."], deny: ["denied", "Declined. The model is told."] },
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
  if (call.reason === "input") {
    const deadline = call.expires && el("p", "It waits until ", time(call.expires), ".");
    const asked = el("p.prose", inert(call.text ?? ""));
    const title = el("strong", "It waits for a value");
    return el(`div.note.${taint ? "warn" : "quiet"}`, title, asked, taint, deadline);
  }
  const outward = call.outward && el("p", "Its arguments leave the system.");
  const expiry = call.expires && el("p", "An approval after ", time(call.expires), " is asked for again.");
  const isSaid = !call.rule || (taint && call.rule.startsWith("taint:"));
  const rule = !isSaid && el("p", "The rule: ", el("code", visible(call.rule)));
  const refusal = call.problem && el("p", `The last edit was refused. ${visible(call.problem)}`);
  return el(
    `div.note.${taint ? "warn" : "quiet"}`,
    el("strong", "Why it asks"),
    refusal,
    rule,
    taint,
    outward,
    expiry,
  );
}

function drawn({ problem, stale, kind, fields: labels, text, cut }) {
  if (stale) return el("div.note.warn", el("strong", "Out of date"), el("p", visible(problem)));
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
  bar = new Bar();
  content = el("div.stack");
  preview = el("div");
  loads = 0;

  constructor(call, inbox) {
    Object.assign(this, { call, inbox });
    this.title = el("h2", { tabIndex: -1 }, visible(call.tool));
    const who = call.principal ? `For ${visible(call.principal)} · ` : "";
    const head = el(
      "header",
      button("← Inbox", inbox.back, "quiet.back"),
      el("div.line", this.title, badge(`${call.risk} risk`), runLink(call.run_id, "Open the run")),
      call.path && el("p.muted", `Through ${visible(call.path.join(" › "))}`),
      el("p.muted", who, time(call.at), call.prompt && ` · “${inert(call.prompt.slice(0, 300))}”`),
    );
    this.facts = [this.preview, argumentsOf(call)];
    const page = el("div.scroll", el("div.stack", head, why(call), this.content));
    this.node = el("article.review", page, this.bar.node);
    this.choose();
  }

  /** Nothing can be decided until the preview is there, or is known not to come. */
  async visit() {
    this.title.focus();
    this.bar.place();
    if (this.isClosed) return;
    this.shown = undefined;
    fill(this.preview);
    this.isLoading = true;
    this.enable();
    const [isLatest] = await Promise.all([this.load(), settled]);
    if (!isLatest) return;
    this.isLoading = false;
    this.enable();
  }

  /** What a call would change can change while it is open. */
  async recheck() {
    if (!this.call.state || this.isLoading || this.isRechecking || this.isClosed) return;
    this.isRechecking = true;
    await this.load();
    this.isRechecking = false;
  }

  async load() {
    const turn = ++this.loads;
    const shown = await get(`pending/${this.call.id}/preview`).catch((error) => ({ problem: error.message }));
    if (turn !== this.loads) return false;
    if (!this.isSending && json(shown) !== json(this.shown ?? null))
      fill(this.preview, (this.shown = shown) && section("Preview", drawn(shown)));
    return true;
  }

  enable() {
    this.bar.controls.disabled = !this.isClosed && Boolean(this.isLoading || this.isSending);
  }

  choose() {
    fill(this.content, this.facts);
    if (!may("review"))
      return this.bar.offer({ lead: el("p.muted", "Your token lacks the review role, so it cannot decide.") });
    const deciding = (label, verdict, kind) => this.bar.deciding(label, () => this.decide(verdict), kind);
    if (this.call.reason === "input")
      return this.bar.offer({
        steps: [button("Deny", () => this.deny(), "danger"), button("Answer…", () => this.answer())],
      });
    if (this.call.reason === "approval")
      return this.bar.offer({
        steps: [button("Deny", () => this.deny(), "danger"), button("Edit", () => this.edit())],
        decisions: [deciding("Approve", "approve", "primary")],
      });
    this.bar.offer({
      steps: [button("Run it again…", () => this.repeat(), "danger")],
      decisions: [deciding("Go on without it", "deny", "plain"), deciding("It happened", "confirm", "primary")],
    });
  }

  /** The second step of a decision. The second half of a double click does not leave it. */
  ask(lead, label, kind, decide) {
    const cancel = button("Cancel", (event) => event.detail < 2 && (this.choose(), this.title.focus()));
    this.bar.offer({ lead, steps: [cancel], decisions: [this.bar.deciding(label, decide, kind)] });
    return cancel;
  }

  /** Enter sends only a reason that was typed, since it is also the key that opens this step. */
  deny() {
    const decide = () => this.decide("deny", { reason: reason.value });
    const onkeydown = (event) => {
      if (event.key === "Enter" && reason.value.trim() && !event.repeat && !event.isComposing) decide();
    };
    const reason = el("input", { onkeydown, maxLength: 1000, placeholder: "Optional. The model reads it." });
    this.ask(labelled("Reason", reason), "Deny the call", "destructive", decide);
    reason.focus();
  }

  /** The heading takes the focus: in a field, a second Enter would change the argument. */
  edit() {
    const form = editor(this.call.arguments ?? {});
    const heading = el("h3", { tabIndex: -1 }, "Edit the arguments");
    fill(this.content, el("section", heading, form.node));
    const lead = el("p.muted", "An edit is validated and checked against the policy.");
    this.ask(lead, "Approve with edits", "primary", () => this.decide("approve", { form }));
    heading.focus();
  }

  answer() {
    const field = el("input");
    const isText = this.call.parameters?.properties?.value?.type === "string";
    // JSON is sent as it was typed, so that a number keeps its digits.
    const value = () => (isText ? JSON.stringify(field.value) : (JSON.parse(field.value), field.value));
    fill(this.content, this.facts, section("The value's schema", el("pre", json(this.call.parameters ?? {}))));
    const lead = labelled(isText ? "Value" : "Value, as JSON", field);
    this.ask(lead, "Send the answer", "primary", () => this.decide("answer", { value }));
    field.focus();
  }

  repeat() {
    const lead = el("p.problem", "If it did happen, it will happen twice.");
    this.ask(lead, "Run it a second time", "destructive", () => this.decide("approve")).focus();
  }

  async decide(verdict, { reason, form, value } = {}) {
    this.isSending = true;
    this.enable();
    await reporting(this.bar.problem, async () => {
      const [rest, edit] = [JSON.stringify({ id: this.call.id, verdict, reason }), form?.read()];
      const given = edit ? `"edit": ${edit}` : value && `"value": ${value()}`;
      const body = given ? `{${given}, ${rest.slice(1)}` : rest;
      try {
        await request(address(`${runPath(this.call.run_id)}/decisions`), "POST", body);
      } catch (error) {
        if (!error.problem?.verdict) throw error;
        return this.overtaken(error.problem);
      }
      const [state, message] = DONE[this.call.reason][verdict];
      if (edit) fill(this.content, section("Arguments as edited", fields(parse(edit), "dl.fields.card")));
      const isStale = verdict === "approve" && this.shown?.stale;
      const outcome = edit ? "Approved with edits." : isStale ? "It will be asked about again." : message;
      if (!this.isClosed) this.close(outcome);
      this.inbox.settled(state);
    });
    this.isSending = false;
    this.enable();
    if (this.isClosed) this.next.focus();
  }

  /** The next call never opens by itself, or one click too many would approve it unseen. */
  close(message, label = "Next call") {
    const hadFocus = this.bar.node.contains(document.activeElement);
    this.isClosed = true;
    this.loads++;
    this.next = button(label, (event) => event.detail < 2 && this.inbox.next());
    this.bar.offer({ steps: [this.next], outcome: el("p.outcome", { role: "status" }, message) });
    this.enable();
    if (hadFocus) this.title.focus();
  }

  overtaken({ by, verdict, at }) {
    const [state] = DONE[this.call.reason][verdict];
    this.close([`Already ${state} by ${visible(by)}, `, time(at), ". Your decision was not recorded."]);
    this.inbox.settled(state);
  }

  askedAgain() {
    fill(this.preview);
    this.close("This call needs a new decision.", "Review it again");
  }

  gone() {
    if (this.isClosed || this.isSending) return;
    fill(this.preview);
    this.close("This call no longer waits: it was decided elsewhere, or its run was cancelled.");
  }
}

export const review = (call, inbox) => new Review(call, inbox);
