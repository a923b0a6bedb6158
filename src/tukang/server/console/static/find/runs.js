// The list of runs, with its filters and page in the address, and a box to start one.
import { get, hashQuery, may, number, poll } from "../api.js";
import { starter } from "../starter.js";
import {
  alertLine,
  badge,
  duration,
  el,
  empty,
  fill,
  reporting,
  runLink,
  table,
  time,
  visible,
} from "../view.js";
import { asQuery, choice, chosen, day, filterForm, input } from "./filters.js";

const STATUSES = ["running", "paused", "ready", "done", "failed", "cancelled", "undone", "interrupted"];
const HEADINGS = ["Prompt", "Id", "Status", "Principal", "Started", "Took"];
const TYPING_PAUSE = 250;

/** Its link stays the same node, so that a refresh costs neither the focus nor a click that has begun. */
function row(id) {
  const [link, status, principal, started, took] = [
    runLink(id),
    el("td"),
    el("td"),
    el("td.muted"),
    el("td.muted"),
  ];
  const short = el("td.muted", el("code", { title: visible(id) }, visible(id.slice(0, 12))));
  const node = el("tr", el("td.wide", link), short, status, principal, started, took);
  let shown = "";
  const show = (run) => {
    if (shown === JSON.stringify(run)) return;
    shown = JSON.stringify(run);
    fill(link, visible(run.prompt.replace(/\s+/g, " ") || id));
    fill(status, badge(run.status));
    fill(principal, visible(run.principal ?? ""));
    fill(started, time(run.started));
    fill(took, duration(number(run.updated) - number(run.started)));
  };
  return { node, show };
}

/** Gives a function that makes `body` show these runs. Runs keep their order, so no row has to be moved. */
function rowsIn(body) {
  let rows = new Map();
  return (runs) => {
    const before = rows;
    rows = new Map(runs.map(({ id }) => [id, before.get(id) ?? row(id)]));
    for (const [id, { node }] of before) if (!rows.has(id)) node.remove();
    runs.forEach((run, at) => {
      const { node, show } = rows.get(run.id);
      show(run);
      if (!node.parentNode) body.insertBefore(node, body.children[at] ?? null);
    });
  };
}

function runFilters(given) {
  return filterForm(
    given,
    input("Search", "q", { type: "search", maxLength: 500, placeholder: "Any text, or an id" }),
    choice("Status", "status", STATUSES),
    [input("Tool", "tool"), input("Label", "label", { placeholder: "name=value", pattern: ".*=.*" })],
    may("review", "read") && input("Principal", "principal"),
    [day("From", "from"), day("To", "to")],
  );
}

/** `pages` holds the cursor of each page up to this one, so that Newer works from a shared link too. */
function listLink(filters, pages = []) {
  const query = new URLSearchParams([...Object.entries(filters), ...pages.map((id) => ["before", id])]);
  return `#/runs${query.size ? `?${query}` : ""}`;
}

export function runs(signal) {
  const given = hashQuery();
  const [form, body, problem, none] = [
    runFilters(given),
    el("tbody"),
    alertLine(),
    el("div", { role: "status" }),
  ];
  const [newer, older] = ["Newer", "Older"].map((label) => el("a.button", { hidden: true }, label));
  const show = rowsIn(body);
  let [filters, pages, latest, typing] = [chosen(form), given.getAll("before"), 0, 0];
  const load = async () => {
    const turn = ++latest;
    const answer = get("runs", { ...asQuery(filters), before: pages.at(-1) });
    await Promise.allSettled([answer]);
    if (turn !== latest) return;
    await reporting(problem, async () => {
      const { runs, next } = await answer;
      show(runs);
      if (runs.length) fill(none);
      else if (!none.firstChild) fill(none, empty("No runs", "Runs that match appear here, newest first."));
      Object.assign(newer, { hidden: !pages.length, href: listLink(filters, pages.slice(0, -1)) });
      Object.assign(older, { hidden: !next, href: listLink(filters, [...pages, next]) });
    });
  };
  const apply = () => {
    if (signal.aborted || listLink(chosen(form)) === listLink(filters)) return;
    [filters, pages] = [chosen(form), []];
    history.replaceState(null, "", listLink(filters));
    load();
  };
  form.onchange = apply;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => {
    clearTimeout(typing);
    if (form.checkValidity()) typing = setTimeout(apply, TYPING_PAUSE);
  };
  poll(signal, 3000, load);
  const list = [table(HEADINGS, body), none, el("div.line", newer, older)];
  return el("main.page", el("h1", "Runs"), may("start") && starter(), form, problem, list);
}
