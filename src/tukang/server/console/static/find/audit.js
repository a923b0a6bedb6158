// The audit log: one row for each call, with its filters and page in the address.
import { address, get } from "../api.js";
import {
  alertLine,
  badge,
  el,
  empty,
  fields,
  fill,
  json,
  labelled,
  reporting,
  runLink,
  select,
  table,
  time,
  visible,
} from "../view.js";

const OUTCOMES = "ok error invalid denied dry_run interrupted unknown confirmed duplicate waiting".split(" ");
const HEADINGS = ["Time", "Run", "Principal", "Tool", "Arguments", "Decided by", "Outcome"];

function row(call) {
  const given = call.arguments;
  const summary = el("summary", (typeof given === "string" ? visible(given) : json(given, 0)).slice(0, 200));
  const whole = el("div");
  const ontoggle = () => fill(whole, fields(typeof given === "string" ? { "As written": given } : given));
  return el(
    "tr",
    el("td.muted", time(call.at, { dateStyle: "short", timeStyle: "medium" })),
    el("td", el("code", runLink(call.run_id, call.run_id.slice(0, 12)))),
    el("td", visible(call.principal ?? "")),
    el("td", el("code", visible(call.tool))),
    el("td.wide", el("details", { ontoggle }, summary, whole)),
    el("td", visible(call.approver), call.verdict && el("span.muted", ` (${call.verdict})`)),
    el("td", badge(call.outcome || "no result yet"), call.attempts > 1 && ` ${call.attempts} attempts`),
  );
}

/** In the reader's time zone. A day with no time counts whole. */
function asQuery({ from, from_time, to, to_time, ...rest }) {
  const until = to ? new Date(`${to}T${to_time || "00:00"}`) : null;
  if (until && !to_time) until.setDate(until.getDate() + 1);
  const since = from ? new Date(`${from}T${from_time || "00:00"}`) : null;
  return { ...rest, since: since?.toJSON(), until: until?.toJSON() };
}

function filterForm(given) {
  const input = (label, name, type = "text") => labelled(label, el("input", { name, type }));
  const form = el(
    "form.filters",
    [input("Run", "run"), input("Principal", "principal"), input("Tool", "tool")],
    labelled("Outcome", select("outcome", OUTCOMES)),
    [input("From", "from", "date"), input("From time", "from_time", "time")],
    [input("To", "to", "date"), input("To time", "to_time", "time")],
    el("button", "Filter"),
  );
  for (const control of form.querySelectorAll("[name]")) control.value = given.get(control.name) ?? "";
  return form;
}

export function audit() {
  const yesterday = new Date(Date.now() - (24 * 60 + new Date().getTimezoneOffset()) * 60_000);
  const given = new URLSearchParams(location.hash.split("?")[1] ?? { from: yesterday.toJSON().slice(0, 10) });
  const [body, problem, altered, foot] = [el("tbody"), alertLine(), alertLine(), el("div")];
  const form = filterForm(given);
  const csv = el("a.button", { download: "calls.csv" }, "Export CSV");
  const records = el("a.button", { download: "audit.jsonl" }, "Export records");
  const chosen = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`]));
  const link = (more) => `#/audit?${address("", { ...chosen(), ...more }).split("?")[1] ?? ""}`;
  let latest = 0;
  const load = async (after) => {
    const [turn, query] = [++latest, asQuery(/** @type {any} */ (chosen()))];
    [csv.href, records.href] = [address("audit/calls.csv", query), address("audit", query)];
    const page = await get("audit/calls", { ...query, after });
    if (turn !== latest) return;
    fill(body, page.calls.map(row));
    const next = page.next && el("a.button", { href: link({ after: page.next }) }, "Later calls");
    fill(foot, page.calls.length ? next : empty("No calls", "Nothing matches these filters."));
    altered.textContent = visible(page.problem);
    const checked = await get("audit/altered", query); // Slower, as it reads past this page.
    if (turn === latest) altered.textContent = visible(checked.problem);
  };
  form.onchange = form.onsubmit = (event) => {
    event.preventDefault();
    history.replaceState(null, "", link());
    reporting(problem, load);
  };
  reporting(problem, () => load(given.get("after")));
  const top = el("div.line", el("h1", "Audit log"), csv, records);
  return el("main.page", top, form, problem, altered, table(HEADINGS, body), foot);
}
