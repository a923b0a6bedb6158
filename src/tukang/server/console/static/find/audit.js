// The audit log: one row for each call, with its filters and page in the address.
import { address, get, hashQuery, poll } from "../api.js";
import {
  alertLine,
  badge,
  el,
  empty,
  fields,
  fill,
  json,
  reporting,
  runLink,
  table,
  time,
  visible,
} from "../view.js";
import { asQuery, choice, chosen, day, filterForm, input } from "./filters.js";

const OUTCOMES = "ok error invalid denied dry_run interrupted unknown confirmed duplicate waiting".split(" ");
const HEADINGS = ["Time", "Run", "Principal", "Tool", "Arguments", "Decided by", "Outcome"];

/** To go on without a call is not to deny it. */
const verdict = (call) =>
  call.verdict === "deny" && call.outcome === "unknown" ? "left unknown" : call.verdict;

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
    el("td", visible(call.approver), call.verdict && el("span.muted", ` (${verdict(call)})`)),
    el("td", badge(call.outcome || "no result yet"), call.attempts > 1 && ` ${call.attempts} attempts`),
  );
}

function auditFilters(given) {
  return filterForm(
    given,
    [input("Run", "run"), input("Principal", "principal"), input("Tool", "tool")],
    choice("Outcome", "outcome", OUTCOMES),
    [day("From", "from"), input("From time", "from_time", { type: "time" })],
    [day("To", "to"), input("To time", "to_time", { type: "time" })],
    el("button", "Filter"),
  );
}

export function audit(signal) {
  const yesterday = new Date(Date.now() - (24 * 60 + new Date().getTimezoneOffset()) * 60_000);
  const given = hashQuery({ from: yesterday.toJSON().slice(0, 10) });
  const [body, problem, altered, foot] = [el("tbody"), alertLine(), alertLine(), el("div")];
  const form = auditFilters(given);
  const csv = el("a.button", { download: "calls.csv" }, "Export CSV");
  const records = el("a.button", { download: "audit.jsonl" }, "Export records");
  let [filters, after, latest, isWanted] = [chosen(form), given.get("after"), 0, true];
  const link = (more) => `#/audit?${new URLSearchParams({ ...filters, ...more })}`;
  const read = async (turn, query) => {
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
  const load = async () => {
    isWanted = false;
    await reporting(problem, () => read(++latest, asQuery(filters)));
    isWanted = Boolean(problem.textContent);
  };
  form.onchange = form.onsubmit = (event) => {
    event.preventDefault();
    const before = link({ after });
    [filters, after] = [chosen(form), null];
    // Rows of other filters would pass for the answer, if none came.
    if (link({ after }) !== before) for (const part of [body, foot]) fill(part);
    history.replaceState(null, "", link());
    load();
  };
  poll(signal, 2000, () => isWanted && load());
  const top = el("div.line", el("h1", "Audit log"), csv, records);
  return el("main.page", top, form, problem, altered, table(HEADINGS, body), foot);
}
