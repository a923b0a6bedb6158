// One call: its arguments, what the policy saw, and everything that became of it, in order.
import { may, number } from "../api.js";
import {
  badge,
  callLink,
  duration,
  el,
  exact,
  fields,
  fill,
  inert,
  json,
  verdictOf,
  visible,
  words,
} from "../view.js";
import { aside, by, clock, folded, moment, prose } from "./parts.js";

const DECIDED = { approve: "approved", deny: "denied", confirm: "confirmed", answer: "answered" };
const ASKED = {
  approval: "Asked for approval",
  unknown_outcome: "Asked what to do: it may already have happened",
  input: "Asked a question",
};

/** The calls of one reply, side by side. Their bars share one scale, so that overlap shows. */
export class Group {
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

export class CallCard {
  state = el("span", badge("queued"));
  took = el("span.muted");
  bar = el("span");
  given = el("div");
  facts = el("p.judged");
  history = el("ol.history");
  word = el("p.muted");
  ask = el("div.asking");
  steps = el("ol.under"); // What a sub-agent or a script did under it.
  attempts = 0;
  undoes = null;

  /** `answering` makes the form for a question. */
  constructor(group, { id, name, arguments: text = "" }, answering) {
    this.group = group;
    this.name = name;
    this.answering = answering;
    fill(this.given, el("pre.muted", exact(text)));
    const head = el("div.line", el("strong", { title: visible(id) }, visible(name)), this.took, this.state);
    const parts = [this.facts, this.given, this.steps, this.history, this.word, this.ask];
    this.node = el("div.call.card", { tabIndex: -1 }, head, el("div.track", this.bar), parts);
    group.node.append(this.node);
  }

  note(event, title, ...content) {
    this.history.append(el("li", el("div.line", el("span", title), clock(event.at)), content));
  }

  /** For a link to this call's result. */
  reveal() {
    this.node.classList.add("linked");
    for (const result of this.history.querySelectorAll("details")) result.open = true;
    this.node.focus();
  }

  mark(state) {
    fill(this.state, badge(state));
    fill(this.ask);
    fill(this.word);
  }

  /** Shows what the policy saw. It returns the rule, unless the card has said that already. */
  judged({ arguments: given, resolved, risk, outward, tainted_by, rule }) {
    if (given) {
      this.values = given;
      fill(this.given, fields(given), resolved && folded("Resolved to", json(resolved), false));
    }
    const taint = tainted_by && el("span.note.warn", `After untrusted text from ${visible(tainted_by)}`);
    if (risk) fill(this.facts, badge(`${risk} risk`), outward && badge("outward"), taint);
    if (!rule || rule === this.rule) return null;
    this.rule = rule;
    return aside(`Rule: ${rule}`);
  }

  /** Only a result, a wait or a question for input ends an attempt. Anything else finds it cut off. */
  settle(event, isCutOff) {
    if (this.isRunning && isCutOff)
      this.note(event, el("span.problem", `Attempt ${this.attempts} left no result`));
    this.isRunning = false;
  }

  call(event) {
    this.settle(event, true);
    this.mark("running");
    if (!this.isMidway) this.attempts += 1;
    const doubt = event.in_doubt && aside("An earlier attempt may have happened.");
    const title = this.isMidway ? "Went on" : `Attempt ${this.attempts} started`;
    this.note(event, title, this.judged(event), doubt);
    [this.isRunning, this.isMidway] = [true, false];
  }

  progress({ text, done, total }) {
    const count = done === undefined ? "" : ` ${number(done)}${total ? ` of ${number(total)}` : ""}`;
    this.word.textContent = inert(text + count);
  }

  suspended(event) {
    this.settle(event, false);
    this.mark("suspended");
    this.isMidway = event.on === "children";
    const wait = this.isMidway
      ? "Waited for the calls under it"
      : ["To be tried again at ", clock(event.until)];
    this.note(event, wait, aside(event.problem), event.in_doubt && aside("It may have happened."));
  }

  pending(event) {
    this.settle(event, event.reason !== "input");
    this.mark(event.reason === "approval" ? "waiting" : event.reason);
    this.reason = event.reason;
    this.isMidway ||= Boolean(event.goes_on);
    const expiry = event.expires && el("p.muted", "Expires ", moment(event.expires));
    const limits = event.over && aside(`Over the limit: ${event.over.join(", ")}`);
    const why = [this.judged(event), limits, aside(event.problem), expiry];
    this.note(event, el("span", { title: event.id }, ASKED[event.reason]), prose(event.text), ...why);
    const link = (spec, label) => el(spec, { href: callLink(event) }, label);
    const review = may("review")
      ? link("a.button.primary", "Review")
      : may("read") && link("a.button", "View");
    fill(this.ask, event.reason === "input" ? this.answering(event) : review);
  }

  kept = (event) =>
    this.note(event, `Kept ${event.text.length.toLocaleString()} characters, to reconcile or undo by.`);

  decision(event) {
    if (event.finding) {
      this.settle(event, true);
      const found = event.verdict === "confirm" ? "happened" : "did not happen";
      return this.note(event, visible(`Found by ${event.by}: it ${found}. ${event.reason ?? ""}`));
    }
    const isLeftOpen = this.reason === "unknown_outcome" && event.verdict === "deny";
    if (!this.hasEnded) this.mark(isLeftOpen ? "unknown" : DECIDED[event.verdict]);
    const change = event.edit && [
      el("div.before", el("p.muted", "Before the edit"), fields(this.values ?? {})),
      el("div.after", el("p.muted", "After the edit"), fields(event.edit)),
    ];
    const answer = event.verdict === "answer" && el("pre", exact(event.written ?? ""));
    const doubt = isLeftOpen && aside("The call may have happened.");
    const title = el("strong", verdictOf(this.reason, event) + by(event));
    this.note(event, title, prose(event.reason), change, answer, doubt);
  }

  result(event) {
    this.settle(event, false);
    this.hasEnded = true;
    this.mark(event.incomplete ? "incomplete" : event.outcome);
    if (["ok", "confirmed"].includes(event.outcome) && !event.incomplete) this.undoes?.undone(event);
    if (event.seconds) {
      this.took.textContent = duration(event.seconds);
      this.group.span(this.bar, number(event.at) - number(event.seconds), number(event.at));
    }
    const text = folded(event.untrusted ? "Result (untrusted)" : "Result", event.full || event.content);
    this.note(event, `Ended: ${words(event.outcome)}`, this.judged(event), text);
  }

  undone(event) {
    this.mark("undone");
    this.note(event, "Undone");
  }
}
