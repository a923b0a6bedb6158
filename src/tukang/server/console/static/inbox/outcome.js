// What came of a question, in words. Only a call that is known to have worked is shown in green.
import { session } from "../api.js";
import { el, inert, time, verdictOf, visible } from "../view.js";
import { traces } from "./facts.js";

const STAGES = {
  decided: ["decided", "busy", "The run has not acted on it yet."],
  running: ["running", "busy", "It is running."],
  asked_again: ["asked again", "warn", "It needs a new decision."],
  cancelled: ["cancelled", "quiet", "Its run was cancelled."],
  removed: ["removed", "quiet", "Its run is no longer kept."],
  failed: ["run failed", "bad", "Its run failed before the call had a result."],
};
const OUTCOMES = {
  ok: ["done", "good", "It is done."],
  partly: ["partly done", "warn", "It was only partly done."],
  confirmed: ["confirmed", "good", "It counts as done, and will not run again."],
  duplicate: ["duplicate", "quiet", "It had been done before, and did not run again."],
  error: ["failed", "bad", "It failed."],
  unknown: ["unknown", "bad", "Its outcome is unknown: it may have happened."],
  declined: ["denied", "quiet", "The model is told."],
  denied: ["refused", "bad", "It was refused, and did not run."],
  invalid: ["invalid", "bad", "Its arguments were refused, and it did not run."],
  interrupted: ["stopped", "quiet", "It was stopped before it had a result."],
};

function ending({ stage, result, decision }) {
  if (!result) return STAGES[stage];
  if (result.incomplete) return OUTCOMES.partly;
  if (result.outcome === "denied" && decision?.verdict === "deny") return OUTCOMES.declined;
  return OUTCOMES[result.outcome] ?? ["not run", "quiet", "It did not run."];
}

export function summary(fate) {
  const { call, decision, by } = fate;
  const [label, tone, words] = ending(fate);
  const who = (name) => (name === session.name ? "you" : visible(name));
  const how = decision && verdictOf(call.reason, decision);
  const verdict = decision ? `${how} by ${who(decision.by)}` : by && `Run cancelled by ${who(by)}`;
  return { label, tone, words, verdict };
}

/** `tried` is the verdict that this page sent, if it sent one. */
export function outcome(fate, tried) {
  const { decision, result, because, stage } = fate;
  const { tone, words, verdict } = summary(fate);
  const isLost = tried && (decision?.by !== session.name || decision.verdict !== tried);
  const details = el(
    `div.note.came.${tone}`,
    el("strong", words),
    verdict && el("p", verdict, decision && [", ", time(decision.at)], "."),
    decision?.reason && el("p.prose", `“${inert(decision.reason)}”`),
    traces(fate.call, fate.attempt),
    isLost && el("p", "Your decision was not recorded."),
    stage === "asked_again" && el("p.prose", inert(because)),
    result?.content && el("pre", { tabIndex: 0 }, inert(result.content)),
  );
  return { details, tone, line: verdict ? `${verdict}. ${words}` : words };
}
