// One run, drawn event by event as it happens.
import { address, get, may, number, parse, poll, runPath, send, session } from "./api.js";
import { isRepeat } from "./presses.js";
import {
  alertLine,
  badge,
  button,
  callLink,
  duration,
  el,
  exact,
  fields,
  fill,
  finding,
  inert,
  kept,
  modal,
  reporting,
  time,
  tokens,
  visible,
} from "./view.js";

const DECIDED = { approve: "approved", deny: "denied", confirm: "confirmed", answer: "answered" };
const PIECES = ["text", "thinking", "arguments", "progress"];
const TURNS = ["started", "resumed", "steered", "decision", "finished"]; // Those that can change the status.
const by = (event) => (event.by ? ` by ${visible(event.by)}` : "");
const prose = (text) => text && el("p.prose", inert(text));

/** Not the browser's own dialog, which takes a second Enter for a yes. */
function confirmCancel(cancel) {
  const keep = button("Keep it", () => dialog.close());
  const stop = button("Cancel the run", () => isRepeat() || (dialog.close(), cancel()), "destructive");
  const warning = el("p", "Its waiting calls will not run.");
  const choices = el("div.line", keep, stop);
  const dialog = modal(el("div.question.card", el("h2", "Cancel this run?"), warning, choices));
}

/** The calls of one reply, side by side. Their bars share one scale, so that overlap shows. */
class Group {
  node = el("div.calls");
  spans = [];

  span(bar, from, to) {
    this.spans.push({ bar, from, to });
    const first = Math.min(...this.spans.map((each) => each.from));
    const whole = Math.max(...this.spans.map((each) => each.to)) - first || 1;
    for (const each of this.spans) {
      each.bar.style.marginLeft = `${(98 * (each.from - first)) / whole}%`;
      each.bar.style.width = `${2 + (98 * (each.to - each.from)) / whole}%`;
    }
  }
}

class CallCard {
  state = el("span", badge("queued"));
  took = el("span.muted");
  bar = el("span");
  given = el("div");
  notes = el("div.notes");
  ask = el("div");
  word = el("p.muted");

  constructor(group, name, text = "") {
    Object.assign(this, { group, name });
    fill(this.given, el("pre.muted", exact(text)));
    const head = el("div.line", el("strong", visible(name)), this.took, this.state);
    this.node = el("div.call.card", head, el("div.track", this.bar), this.given, this.notes, this.ask);
    group.node.append(this.node);
  }

  mark(state, event) {
    fill(this.state, badge(state));
    fill(this.ask);
    this.word.remove();
    if (event.arguments) fill(this.given, fields(event.arguments));
  }

  call = (event) => this.mark("running", event);

  progress({ text, done, total }) {
    const count = done === undefined ? "" : ` ${number(done)}${total ? ` of ${number(total)}` : ""}`;
    this.word.textContent = inert(text + count);
    this.notes.append(this.word);
  }

  suspended(event) {
    this.mark("suspended", event);
    const wait = event.on === "time" ? ["until ", time(event.until)] : "for the calls under it";
    this.notes.append(el("p.muted", "Waits ", wait, ". ", inert(event.problem ?? "")));
  }

  pending(event) {
    this.mark(event.reason === "approval" ? "waiting" : event.reason, event);
    fill(this.ask, el("a.button.primary", { href: callLink(event) }, "Review"));
  }

  kept = (event) => this.notes.append(el("p.muted", kept(event)));

  decision(event) {
    if (event.finding) return this.notes.append(el("p.muted", visible(finding(event))));
    this.mark(DECIDED[event.verdict], event);
    const how = `${DECIDED[event.verdict]}${event.edit ? " with an edit" : ""} by ${event.by}`;
    this.notes.append(
      el("p.muted", visible(how[0].toUpperCase() + how.slice(1) + (event.reason ? `: ${event.reason}` : ""))),
    );
  }

  result(event) {
    this.mark(event.outcome, event);
    if (["ok", "confirmed"].includes(event.outcome) && !event.incomplete) this.undoes?.mark("undone", {});
    if (event.seconds) {
      this.took.textContent = duration(event.seconds);
      this.group.span(this.bar, number(event.at) - number(event.seconds), number(event.at));
    }
    const text = event.full || event.content;
    const summary = el("summary", event.untrusted ? "Result (untrusted)" : "Result");
    this.notes.append(
      el("details", { open: text.length < 600 }, summary, el("pre", exact(text.replaceAll("\r\n", "\n")))),
    );
  }
}

class Timeline {
  cards = new Map();
  usage = { input_tokens: 0, output_tokens: 0 };
  title = el("h1.prose");
  steps = el("ol.timeline");
  stats = el("dl.stats.card");
  state = el("span");
  actions = el("div.line");
  problem = alertLine();

  constructor(id) {
    this.id = id;
    const head = el(
      "header",
      el("p.muted", el("a", { href: "#/runs" }, "Runs"), " / ", el("code", visible(id))),
      this.title,
    );
    this.node = el(
      "main.page",
      el("div.line.heading", head, this.actions),
      this.stats,
      this.problem,
      this.steps,
    );
  }

  step(title, detail, ...content) {
    const item = el("li", el("div.line", el("strong", title), el("span.muted", detail)), content);
    this.steps.append(item);
    return item;
  }

  card({ call_id, tool }) {
    if (!this.cards.has(call_id)) {
      const group = new Group();
      this.step("Call", "", group.node);
      this.cards.set(call_id, new CallCard(group, tool));
    }
    return this.cards.get(call_id);
  }

  cost({ usage = {}, seconds }) {
    for (const name in this.usage) this.usage[name] += usage[name] ?? 0;
    return `${duration(seconds)} · tokens: ${tokens(usage)}`;
  }

  started(event) {
    this.first = event;
    const isLong = event.prompt.length > 160;
    this.title.textContent = inert(
      isLong ? `${event.prompt.slice(0, 160)}…` : event.prompt || "Calls from a client",
    );
    this.step(
      event.dry_run ? "Started as a dry run" : "Started",
      time(event.at),
      isLong && prose(event.prompt),
    );
  }

  text(event) {
    this.draft ??= this.step(this.speaker(event), "writing…", el("p.prose"));
    this.draft.lastChild.append(inert(event.text));
  }

  group(calls = []) {
    const group = new Group();
    for (const call of calls) this.cards.set(call.id, new CallCard(group, call.name, call.arguments));
    return calls.length > 0 && group.node;
  }

  reply(event) {
    const { text, calls } = event.message;
    this.step(this.speaker(event), this.cost(event), prose(text), this.group(calls));
  }

  speaker = ({ parent }) =>
    parent ? `Model under ${visible(this.cards.get(parent)?.name ?? "a call")}` : "Model";

  requested(event) {
    const who = this.cards.get(event.parent)?.name ?? `the ${event.origin}`;
    this.step(`Requested by ${visible(who)}`, time(event.at), prose(event.text), this.group(event.calls));
    if (event.undoes) this.cards.get(event.calls[0].id).undoes = this.cards.get(event.undoes);
  }

  finished(event) {
    if (event.status === "paused") return;
    const title = { done: "Done", failed: "Failed", cancelled: "Cancelled", undone: "Undone" }[event.status];
    const error = event.error && el("p.note.bad", inert(event.error));
    this.step(title + by(event), time(event.at), error).classList.add(event.status);
  }

  resumed = (event) => event.by && this.step(`Resumed${by(event)}`, time(event.at));
  steered = (event) => this.step(`${visible(event.by)} asked to ${event.action}`, time(event.at));
  erased = (event) => this.step(`Content erased${by(event)}`, time(event.at));
  recalled = (event) => this.step("Recalled what the conversation knows", time(event.at));
  consulted = (event) => this.step("A tool consulted the model", this.cost(event));
  compacted = (event) => this.step("The conversation was shortened", "", prose(event.summary));
  delegated = (event) => this.step(`${this.speaker(event)} was given a task`, "", prose(event.prompt));
  briefed = (event) => event.agent && this.step(`Handed to ${visible(event.agent.at(-1))}`, time(event.at));
  heard = (event) => event.text && this.notice(event);
  notice = (event) => this.step("The model was told", "", prose(event.text));

  add(event) {
    if (event.type === "text") return this.text(event);
    if (PIECES.includes(event.type)) return this.cards.get(event.call_id)?.progress(event);
    this.draft?.remove();
    this.draft = null;
    (event.call_id ? this.card(event) : this)[event.type]?.(event);
    const stat = (name, value) => el("div", el("dt", name), el("dd", value));
    fill(
      this.stats,
      stat("Status", this.state),
      stat("Principal", visible(this.first.principal ?? "none")),
      stat("Model", visible(this.first.model || "none")),
      stat("Elapsed", duration(number(event.at) - number(this.first.at))),
      stat("Calls", String(this.cards.size)),
      stat("Tokens", tokens(this.usage)),
    );
  }

  /** The service says what the status is. Events alone cannot tell that a run's process has died. */
  offer(status, principal) {
    if (status === this.status) return;
    fill(this.state, badge((this.status = status)));
    const act = (action) => () => reporting(this.problem, () => send(`${runPath(this.id)}/${action}`));
    const cancel = () => confirmCancel(act("cancel"));
    const isStopped = status === "failed" || status === "cancelled";
    const action = isStopped ? button("Resume run", act("resume")) : button("Cancel run", cancel, "danger");
    const mayAct = may("review") || (may("start") && principal === session.name);
    fill(this.actions, mayAct && !["done", "undone"].includes(status) && action);
  }
}

export function timeline(signal, id) {
  const page = new Timeline(id);
  const source = new EventSource(address(`${runPath(id)}/events`));
  let seen = 0;
  signal.addEventListener("abort", () => source.close());
  source.onmessage = ({ data, lastEventId }) => {
    seen = Number(lastEventId) + 1;
    const event = parse(data);
    page.add(event);
    if (TURNS.includes(event.type)) refresh();
  };
  // The browser reconnects a stream that breaks, but not one that ended or was refused. This says why it
  // broke, and draws the page anew if the run has gone on, as after a resume or a new sign-in.
  const check = async () => {
    const { events, status, principal } = await get(runPath(id));
    page.offer(status, principal);
    const isBehind = source.readyState === EventSource.CLOSED && events.length > seen;
    if (isBehind && !signal.aborted) dispatchEvent(new Event("hashchange"));
  };
  let [latest, isQueued] = [Promise.resolve(), false];
  const refresh = () => {
    if (!isQueued) latest = latest.then(() => ((isQueued = false), reporting(broken, check)));
    isQueued = true;
    return latest;
  };
  const isIdle = () => page.status === "paused" && source.readyState === EventSource.OPEN;
  const watch = () => ["done", "undone"].includes(page.status) || isIdle() || refresh();
  const broken = alertLine();
  page.problem.before(broken);
  source.onopen = () => (broken.textContent = "");
  setTimeout(() => poll(signal, 2000, watch), 1000);
  return page.node;
}
