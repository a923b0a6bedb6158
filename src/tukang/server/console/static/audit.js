// The audit log: filtered by the service, and exported as JSON Lines.
import { address, parse, request } from "./api.js";
import {
  alertLine,
  badge,
  el,
  empty,
  fill,
  finding,
  json,
  kept,
  labelled,
  reporting,
  runLink,
  select,
  submitting,
  table,
  time,
  visible,
} from "./view.js";

const LIMIT = 500;
const TYPES = [
  "started",
  "reply",
  "pending",
  "decision",
  "call",
  "result",
  "finished",
  "resumed",
  "requested",
  "steered",
  "suspended",
  "kept",
  "recalled",
  "erased",
  "consulted",
  "compacted",
  "notice",
  "joined",
  "heard",
  "delegated",
  "briefed",
];
const OUTCOMES = "ok error invalid denied dry_run interrupted unknown confirmed duplicate waiting".split(" ");
const TO_THE_SECOND = { dateStyle: "short", timeStyle: "medium" };

function gist(event) {
  if (event.type === "kept") return kept(event);
  if (event.finding) return finding(event);
  if (event.type === "decision") return `by ${event.by}${event.reason ? `: ${event.reason}` : ""}`;
  if (event.type === "call") return JSON.stringify(event.arguments ?? {});
  if (event.by) return `${event.action ? `${event.action} ` : ""}by ${event.by}`;
  const calls = (event.calls ?? event.message?.calls)?.map((call) => call.name).join(", ");
  return (
    event.prompt ||
    event.content ||
    event.rule ||
    event.error ||
    event.output ||
    event.message?.text ||
    calls ||
    event.text ||
    "Record"
  );
}

function row(event) {
  const state = event.finding ? "finding" : (event.outcome ?? event.verdict ?? event.status);
  const whole = el("pre");
  const summary = el("summary", visible(gist(event).slice(0, 200)));
  return el(
    "tr",
    el("td.muted", time(event.at, TO_THE_SECOND)),
    el("td", el("code", runLink(event.run_id, event.run_id.slice(0, 12)))),
    el("td", event.type, " ", state && badge(state)),
    el("td", el("code", visible(event.tool ?? ""))),
    el("td.wide", el("details", { ontoggle: () => (whole.textContent = json(event)) }, summary, whole)),
  );
}

export function audit() {
  const [body, problem, note] = [el("tbody"), alertLine(), el("div")];
  const input = (label, name, type = "text") => labelled(label, el("input", { name, type }));
  const download = el("a.button", { download: "audit.jsonl" }, "Export");
  const filters = el(
    "form.filters",
    [input("Run", "run"), input("Principal", "principal"), input("Tool", "tool")],
    [labelled("Type", select("type", TYPES)), labelled("Outcome", select("outcome", OUTCOMES))],
    [input("From", "since", "datetime-local"), input("Until", "until", "datetime-local")],
    el("button", "Filter"),
  );
  const yesterday = new Date(Date.now() - (24 * 60 + new Date().getTimezoneOffset()) * 60_000);
  filters.elements.since.value = yesterday.toISOString().slice(0, 16);
  let latest = 0;
  const load = async () => {
    const [turn, query] = [++latest, Object.fromEntries(new FormData(filters))];
    for (const name of ["since", "until"]) query[name] &&= new Date(query[name]).getTime() / 1000;
    download.href = address("audit", query);
    const lines = (await request(address("audit", { ...query, limit: LIMIT }))).split("\n").filter(Boolean);
    if (turn !== latest) return;
    const records = lines.map(parse);
    fill(body, records.filter((record) => record.type).map(row));
    const more = el(
      "p.note.warn",
      `These are the oldest ${LIMIT} records that match. Narrow the filters, or export them all.`,
    );
    fill(
      note,
      lines.length ? lines.length === LIMIT && more : empty("No records", "Nothing matches these filters."),
    );
    if (records.at(-1)?.detail) throw new Error(records.at(-1).detail); // A run was altered, and is left out.
  };
  filters.onchange = filters.onsubmit = submitting(problem, load);
  reporting(problem, load);
  const list = table(["Time", "Run", "Event", "Tool", "Detail"], body);
  return el("main.page", el("div.line", el("h1", "Audit log"), download), filters, problem, note, list);
}
