// The list of runs, and a box to start one.
import { get, may, number, poll } from "./api.js";
import { starter } from "./starter.js";
import {
  alertLine,
  badge,
  button,
  duration,
  el,
  empty,
  fill,
  labelled,
  reporting,
  runLink,
  select,
  table,
  time,
  visible,
} from "./view.js";

const PAGE = 50;
const STATUSES = ["running", "paused", "ready", "done", "failed", "cancelled", "undone", "interrupted"];

function row(run) {
  return el(
    "tr",
    el("td.wide", runLink(run.id, run.prompt.replace(/\s+/g, " ") || run.id)),
    el("td", badge(run.status)),
    el("td", visible(run.principal ?? "")),
    el("td.muted", time(run.started)),
    el("td.muted", duration(number(run.updated) - number(run.started))),
  );
}

export function runs(signal) {
  const [body, problem, none] = [el("tbody"), alertLine(), el("div")];
  const filters = el(
    "form.filters",
    labelled("Status", select("status", STATUSES)),
    labelled("Principal", el("input", { name: "principal" })),
  );
  let [cursors, next, latest] = [[], null, 0];
  const load = async () => {
    const turn = ++latest;
    const query = { ...Object.fromEntries(new FormData(filters)), limit: PAGE, before: cursors.at(-1) };
    const found = await get("runs", query);
    if (turn !== latest) return;
    next = found.next;
    fill(body, found.runs.map(row));
    fill(none, !found.runs.length && empty("No runs", "Runs that match appear here, newest first."));
    [newer.hidden, older.hidden] = [!cursors.length, !next];
  };
  const turnTo = (changed) => ((cursors = changed), reporting(problem, load));
  const newer = button("Newer", () => turnTo(cursors.slice(0, -1)));
  const older = button("Older", () => turnTo([...cursors, next]));
  newer.hidden = older.hidden = true;
  filters.onchange = filters.onsubmit = (event) => (event.preventDefault(), turnTo([]));
  // New runs come first, which would move the rows, so the list holds still while it is in use.
  poll(signal, 3000, () => body.matches(":hover, :focus-within") || reporting(problem, load));
  const list = table(["Prompt", "Status", "Principal", "Started", "Took"], body);
  return el(
    "main.page",
    el("h1", "Runs"),
    may("start") && starter(),
    filters,
    problem,
    list,
    none,
    el("div.line", newer, older),
  );
}
