// The waiting calls. A refresh only adds rows at the end and marks those that are gone, so nothing moves.
import { get, poll, runPath } from "./api.js";
import { review } from "./review.js";
import { alertLine, badge, button, callLink, el, empty, fill, reporting, time, visible } from "./view.js";

const LIMIT = 200;

function gist(call) {
  const texts = Object.values(call.arguments ?? {}).filter((value) => typeof value === "string" && value);
  return visible(
    texts
      .slice(0, 2)
      .map((text) => text.slice(0, 120))
      .join(" · "),
  );
}

class Inbox {
  entries = new Map();
  list = el("ul", { onkeydown: (event) => this.step(event) });
  count = el("span.count", { role: "status" });
  problem = alertLine();
  pane = el("div.pane");
  node = el(
    "main.inbox",
    el("aside", el("header", el("h1", "Waiting"), this.count), this.list, this.problem),
    this.pane,
  );

  waiting = () => [...this.entries.values()].filter((entry) => !entry.settled);

  add(call) {
    const state = el("span", badge(call.reason === "approval" ? `${call.risk} risk` : call.reason));
    const from = el("span.line.muted", el("span", visible(call.principal ?? "")), time(call.at));
    const summary = [
      el("span.line", el("strong", visible(call.tool)), state),
      el("span.gist", gist(call)),
      from,
    ];
    const entry = { call, state, row: button(summary, () => this.open(entry), "row") };
    for (const earlier of this.entries.values()) {
      if (earlier.call.run_id !== call.run_id || earlier.call.call_id !== call.call_id) continue;
      earlier.successor = entry;
      this.settle(earlier, "asked again");
      earlier.view?.askedAgain();
    }
    this.entries.set(call.id, entry);
    this.list.append(el("li", entry.row));
  }

  settle(entry, state) {
    entry.settled = true;
    entry.row.classList.add("settled");
    fill(entry.state, badge(entry.successor ? "asked again" : state));
    this.recount();
  }

  /** A call's view is kept, with any edit in it, while another is looked at. Its preview is not. */
  open(entry) {
    this.current = entry;
    for (const each of this.entries.values()) each.row.ariaCurrent = each === entry ? "true" : null;
    this.node.classList.toggle("reading", Boolean(entry));
    history.replaceState(null, "", entry ? callLink(entry.call) : "#/inbox");
    if (!entry) return this.recount();
    entry.view ??= review(entry.call, {
      settled: (state) => this.settle(entry, state),
      next: () => this.open(entry.successor ?? this.waiting()[0]),
      back: () => (this.open(), entry.row.focus()),
    });
    if (entry.successor) entry.view.askedAgain();
    else if (entry.settled) entry.view.gone();
    fill(this.pane, entry.view.node);
    entry.view.visit();
  }

  step({ key, target }) {
    const item = target.closest("li");
    ({ ArrowDown: item.nextSibling, ArrowUp: item.previousSibling })[key]?.firstChild.focus();
  }

  recount() {
    const { length } = this.waiting();
    this.count.textContent = length >= LIMIT ? `${LIMIT}+` : String(length);
    if (this.node.isConnected)
      document.title = `${length ? `(${this.count.textContent}) ` : ""}Inbox · tukang`;
    if (this.current) return;
    const idle = empty(
      "Nothing is waiting",
      "A call that needs a person appears here as soon as it is made.",
    );
    fill(
      this.pane,
      length ? empty("Choose a call", "Nothing in the list runs until someone decides.") : idle,
    );
  }

  /** A linked call may lie beyond the end of the list, or wait under a new id, so its run is asked for it. */
  async follow(id, runId) {
    if (runId && !this.entries.has(id)) {
      const { pending, events, principal, prompt } = await get(runPath(runId));
      const asked = events.find((event) => event.type === "pending" && event.id === id);
      const call = pending.find((each) => each.call_id === asked?.call_id);
      if (call && !this.entries.has(call.id)) this.add({ ...call, principal, prompt });
      id = call?.id;
    }
    if (this.entries.has(id)) return this.open(this.entries.get(id));
    this.list.before(el("p.note.quiet", "The linked call is not among those that wait."));
  }

  async refresh() {
    const { pending } = await get("pending", { limit: LIMIT });
    const ids = new Set(pending.map((call) => call.id));
    for (const call of pending) if (!this.entries.has(call.id)) this.add(call);
    for (const entry of pending.length < LIMIT ? this.waiting() : []) {
      if (ids.has(entry.call.id)) continue;
      this.settle(entry, "closed");
      entry.view?.gone();
    }
    this.recount();
    this.current?.view.recheck();
  }
}

export function inbox(signal, id, runId) {
  const page = new Inbox();
  let isFirst = true;
  addEventListener("signed-in", () => page.current?.view.visit(), { signal });
  poll(signal, 2000, () =>
    reporting(page.problem, async () => {
      await page.refresh();
      if (!isFirst || signal.aborted) return;
      isFirst = false;
      if (id) await page.follow(id, runId);
      else if (matchMedia("(min-width: 761px)").matches) page.open(page.waiting()[0]);
    }),
  );
  return page.node;
}
