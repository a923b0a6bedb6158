// Building the page. Every string becomes a text node: nothing here parses markup.
import { number } from "./api.js";

// The same characters as in tukang.display: those that draw nothing or steer others.
const UNUSUAL =
  /((?:(?![\n\t ])[\p{C}\p{Z}\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\u{e0100}-\u{e01ef}]){1,1000})/gu;
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\p{Cs}]/gu;
const SHORT = { "\b": "\\b", "\f": "\\f", "\r": "\\r" };
const MAX_MARKED = 2000;

const spelled = (text) =>
  text.replace(/./gs, (unit) => SHORT[unit] ?? `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
export const visible = (text) => text.replace(UNUSUAL, spelled);
/** For prose, where joiners and emoji stay as they are. */
export const inert = (text) => text.replaceAll("\r\n", "\n").replace(CONTROLS, spelled);
export const json = (value, indent = 2) => visible(JSON.stringify(value, null, indent));

/** `el("a.button", { href }, "text", child)`. Properties are optional, and empty children are skipped. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

/** As `visible`, with a mark that tells a spelled-out character from a real backslash. */
export function exact(text) {
  const pieces = text.split(UNUSUAL);
  if (pieces.length > MAX_MARKED) return visible(text);
  return pieces.map((piece, at) =>
    at % 2 ? el("mark", { title: "Hidden characters" }, spelled(piece)) : piece,
  );
}

export function fields(values, spec = "dl.fields") {
  const shown = (value) =>
    typeof value === "string" && value.trim() ? el("dd", exact(value)) : el("dd.literal", json(value));
  return el(
    spec,
    Object.entries(values).map(([name, value]) => [el("dt", exact(name)), shown(value)]),
  );
}

export const button = (label, onclick, kind = "plain") =>
  el(`button.${kind}`, { type: "button", onclick }, label);
export const labelled = (label, control) => el("label", el("span", label), control);
export const alertLine = () => el("p.problem", { role: "alert" });
export const empty = (title, text) => el("div.empty", el("h2", title), el("p", text));
export const runLink = (id, label = id) =>
  el("a", { href: `#/runs/${encodeURIComponent(id)}` }, visible(label));
export const callLink = ({ id, run_id }) => `#/inbox/${id}/${encodeURIComponent(run_id)}`;
export const words = (name) => name.replaceAll("_", " ");

const VERDICTS = {
  approval: { approve: "Approved", deny: "Denied" },
  unknown_outcome: {
    approve: "Told to run it again",
    deny: "Told to go on without it",
    confirm: "Confirmed that it happened",
  },
  input: { answer: "Answered", deny: "Left unanswered" },
};
/** A decision in words. `reason` is why the call waited. */
export const verdictOf = (reason, { verdict, edit }) =>
  `${VERDICTS[reason]?.[verdict] ?? "Decided"}${edit ? " with an edit" : ""}`;

/** Closing gives the focus to the page, since the button that had it might take a second Enter. */
export function modal(content) {
  document.querySelector("main").focus({ preventScroll: true });
  const dialog = el("dialog", { onclose: () => dialog.remove() }, content);
  dialog.ariaLabel = dialog.querySelector("h1, h2")?.textContent;
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function table(headings, body) {
  const head = el(
    "thead",
    el(
      "tr",
      headings.map((heading) => el("th", { scope: "col" }, heading)),
    ),
  );
  return el("table.card", head, body);
}

const unauthorised = new Set(); // The lines whose error a new sign-in cures.
addEventListener("signed-in", () => {
  for (const line of unauthorised) line.textContent = "";
  unauthorised.clear();
});

/** Shows in `line` why `work` failed, if it does. */
export async function reporting(line, work) {
  try {
    await work();
    line.textContent = "";
  } catch (error) {
    line.textContent = visible(error.message);
    if (error.status === 401) unauthorised.add(line);
  }
}

export const submitting = (line, work) => (event) => {
  event.preventDefault();
  reporting(line, work);
};

const TONES = {
  good: ["done", "ok", "confirmed", "approved"],
  warn: ["paused", "waiting", "high risk", "interrupted", "incomplete", "input"],
  bad: ["failed", "error", "invalid", "denied", "critical risk", "unknown", "unknown_outcome"],
  busy: ["running", "ready"],
};

export function badge(state) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "quiet";
  return el(`span.badge.${tone}`, words(state));
}

/** @type {Intl.DateTimeFormatOptions} */
const MINUTE = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };

export function time(at, options = MINUTE) {
  const date = new Date(number(at) * 1000);
  return el("time", { dateTime: date.toJSON(), title: date.toString() }, date.toLocaleString([], options));
}

export function duration(value) {
  const seconds = number(value);
  if (seconds < 1) return seconds < 0.001 ? "<1 ms" : `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const tokens = ({ input_tokens = 0, output_tokens = 0 } = {}) =>
  `${input_tokens.toLocaleString()} in, ${output_tokens.toLocaleString()} out`;
