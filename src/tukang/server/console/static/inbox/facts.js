// What a reviewer is told of a call: why it asks, and its arguments.
import { badge, button, el, fields, inert, json, runLink, time, visible } from "../view.js";

export const section = (title, ...content) => el("section", el("h3", title), ...content);

export function heading(call, title, back) {
  const who = call.principal ? `For ${visible(call.principal)} · ` : "";
  return el(
    "header",
    button("← Inbox", back, "quiet.back"),
    el("div.line", title, badge(`${call.risk} risk`), runLink(call.run_id, "Open the run")),
    call.path && el("p.muted", `Through ${visible(call.path.join(" › "))}`),
    el("p.muted", who, time(call.at), call.prompt && ` · “${inert(call.prompt.slice(0, 300))}”`),
  );
}

/** What to look for, where a call may have happened. */
export function traces(call, attempt) {
  if (!attempt) return null;
  const when = time(attempt.at, { dateStyle: "medium", timeStyle: "long" });
  const where = attempt.run_id !== call.run_id && [", in ", runLink(attempt.run_id, "another run")];
  return [
    el("p", "Started ", when, where, "."),
    attempt.key && el("p", "Its idempotency key: ", el("code", visible(attempt.key))),
  ];
}

const doubt = (call, attempt) => [
  el("strong", "This call may already have happened"),
  el("p", "It was started, and its outcome is not known. Check where it acts before you decide."),
  traces(call, attempt),
];

export function why({ call, because = "", attempt = undefined }) {
  const tool = el("code", visible(call.tainted_by ?? ""));
  const taint =
    call.tainted_by &&
    el("p", "The model had read untrusted text from ", tool, ", which may have steered it.");
  const again = because && el("p.prose", el("strong", "Asked again. "), inert(because));
  if (call.reason === "unknown_outcome") return el("div.note.bad", doubt(call, attempt), again, taint);
  const note = `div.note.${taint || again ? "warn" : "quiet"}`;
  if (call.reason === "input") {
    const deadline = call.expires && el("p", "It waits until ", time(call.expires), ".");
    return el(
      note,
      el("strong", "It waits for a value"),
      el("p.prose", inert(call.text ?? "")),
      taint,
      deadline,
    );
  }
  const isSaid = !call.rule || (taint && call.rule.startsWith("taint:"));
  return el(
    note,
    el("strong", "Why it asks"),
    again,
    !isSaid && el("p", "The rule: ", el("code", visible(call.rule))),
    taint,
    call.outward && el("p", "Its arguments leave the system."),
    call.expires && el("p", "An approval after ", time(call.expires), " is asked for again."),
  );
}

export const listed = (title, values) =>
  section(title, Object.keys(values).length ? fields(values, "dl.fields.card") : el("p.muted", "None."));

export function argumentsOf({ arguments: given = {}, resolved = {} }) {
  const flat = (value) => json([value ?? ""].flat().filter((each) => each !== ""));
  const differing = Object.entries(resolved).filter(([name, value]) => flat(value) !== flat(given[name]));
  return [
    listed("Exact arguments", given),
    differing.length > 0 && listed("As the policy saw them", Object.fromEntries(differing)),
  ];
}
