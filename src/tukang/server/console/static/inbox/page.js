// The waiting calls. A refresh only adds rows at the end and marks those that are gone, so nothing moves.
import { get, poll, session } from "../api.js";
import { alertLine, callLink, el, empty, fill, reporting } from "../view.js";
import { Review } from "./review.js";
import { Row } from "./row.js";

const LIMIT = 200;
const ASKED_AT_ONCE = 10; // Rows that have left the list are asked about in turn.
const SETTLED_KEPT = 50;
const wide = matchMedia("(min-width: 761px)");

/** Nothing, if the service does not have that question. */
const fateOf = (id) =>
  get(`pending/${encodeURIComponent(id)}`).catch((error) => {
    if (![404, 410].includes(error.status)) throw error;
  });

class Inbox {
  user = session.name;
  /** @type {Map<string, Row>} */
  rows = new Map();
  /** @type {Row | undefined} */
  current;
  hasMore = false;
  list = el("ul");
  count = el("span.count", { role: "status" });
  problem = alertLine();
  notice = el("p.note.quiet", { hidden: true }, "The linked call is not known here.");
  pane = el("div.pane");
  node = el(
    "main.inbox",
    el("aside", el("header", el("h1", "Waiting"), this.count), this.list, this.notice, this.problem),
    this.pane,
  );

  waiting = () => [...this.rows.values()].filter((row) => !row.isSettled);

  add(call) {
    if (!this.rows.has(call.id)) {
      const row = new Row(call, () => this.open(row));
      this.rows.set(call.id, row);
      this.list.append(row.node);
    }
    return this.rows.get(call.id);
  }

  /** Learns how a call stands. An answer that a later one has overtaken is dropped. */
  async ask(row) {
    const at = performance.now();
    row.askedAt = at;
    const fate = (await fateOf(row.call.id)) ?? { call: row.call, stage: "removed" };
    if (at < row.answeredAt) return;
    row.answeredAt = at;
    row.show(fate);
    row.view?.show(fate);
    this.recount();
  }

  /** A call's view is kept, with any step begun in it, while another is looked at. Its preview is not. */
  open(row = undefined) {
    const address = row ? callLink(row.call) : "#/inbox";
    // On a phone the call covers the list, so the list gets an entry of its own for Back to return to.
    if (row && !this.current && !wide.matches && location.hash === "#/inbox" && !history.state?.isOverList) {
      history.pushState({ isOverList: true }, "", address);
    } else history.replaceState(history.state, "", address);
    this.current?.view.leave();
    this.current = row;
    this.notice.hidden = true;
    for (const each of this.rows.values()) each.button.ariaCurrent = each === row ? "true" : null;
    this.node.classList.toggle("reading", Boolean(row));
    if (!row) return this.recount();
    row.view ??= new Review(row.call, {
      ask: () => reporting(this.problem, () => this.ask(row)),
      next: (fate) => reporting(this.problem, () => this.next(fate)),
      back: () => this.back(),
    });
    fill(this.pane, row.view.node);
    row.view.visit();
  }

  /** Unlike a row that was clicked, this one may be out of sight. */
  turnTo(row) {
    this.open(row);
    row?.node.scrollIntoView({ block: "nearest" });
  }

  back() {
    const row = this.current;
    this.open();
    row?.button.focus();
  }

  /** Old rows go only now, when the pointer is known to be elsewhere. */
  async next({ successor }) {
    if (successor) return this.follow(successor);
    const rows = [...this.rows.values()];
    const next = rows.slice(rows.indexOf(this.current) + 1).find((row) => !row.isSettled);
    for (const row of rows.filter((each) => each.isFinal).slice(0, -SETTLED_KEPT)) {
      this.rows.delete(row.call.id);
      row.node.remove();
    }
    this.turnTo(next ?? this.waiting()[0]);
  }

  /** A linked call may lie beyond the end of the list, wait under a new id, or be over. */
  async follow(id, signal = undefined) {
    const fate = await fateOf(id);
    if (signal?.aborted || !this.node.isConnected) return;
    if (fate?.successor) return this.follow(fate.successor, signal);
    this.turnTo(fate && this.add(fate.call));
    this.notice.hidden = Boolean(fate);
  }

  press(event) {
    const { key, target, altKey, ctrlKey, metaKey, shiftKey, isComposing } = event;
    if (altKey || ctrlKey || metaKey || shiftKey || isComposing || target.closest("dialog")) return;
    if (key === "Escape" && this.current) {
      return this.current.view.isAsking ? this.current.view.stepBack() : this.back();
    }
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (!step || target.closest("input, textarea, pre") || target.matches(".scroll")) return;
    event.preventDefault();
    const rows = [...this.rows.values()];
    const from = rows.find((row) => row.button === target) ?? this.current;
    const row = from ? rows[rows.indexOf(from) + step] : rows[0];
    if (row && this.current) this.turnTo(row);
    else row?.button.focus();
  }

  recount() {
    const { length } = this.waiting();
    this.count.textContent = this.hasMore ? `${LIMIT}+` : String(length);
    if (this.node.isConnected)
      document.title = `${length ? `(${this.count.textContent}) ` : ""}Inbox · tukang`;
    if (this.current) return;
    const shown = length
      ? empty("Choose a call", "Nothing in the list runs until someone decides.")
      : empty("Nothing is waiting", "A call that needs a person appears here as soon as it is made.");
    fill(this.pane, shown);
  }

  /** A row that is missing from a full page may only lie beyond its end, so each is asked about. */
  async refresh() {
    const { pending, next } = await get("pending", { limit: LIMIT });
    this.hasMore = Boolean(next);
    const listed = new Set(pending.map((call) => this.add(call)));
    const missing = [...this.rows.values()].filter((row) => !listed.has(row) && !row.isFinal);
    for (const row of next ? [] : missing) if (!row.isSettled && row !== this.current) row.settle("closed");
    this.recount();
    const due = missing.toSorted((a, b) => a.askedAt - b.askedAt).slice(0, ASKED_AT_ONCE);
    await Promise.all(due.filter((row) => row !== this.current).map((row) => this.ask(row)));
  }

  async watch() {
    const row = this.current;
    row?.view.recheck();
    if (row && !row.isFinal) await this.ask(row);
  }
}

/** It outlives the screen, so that rows and their verdicts are still there on the way back. */
let page;

export function inbox(signal, id) {
  if (page?.user !== session.name) page = new Inbox();
  const shown = page;
  let isOpened = false;
  const start = async () => {
    if (id) await shown.follow(id, signal);
    else if (wide.matches && !shown.current) shown.turnTo(shown.waiting()[0]);
    isOpened = true;
  };
  const last = shown.current;
  shown.current = undefined;
  shown.node.classList.remove("reading");
  fill(shown.pane);
  queueMicrotask(() => id || last?.button.focus());
  signal.addEventListener("abort", () => shown.current?.view.leave());
  addEventListener("signed-in", () => shown.current?.view.visit(), { signal });
  addEventListener("keydown", (event) => shown.press(event), { signal });
  poll(signal, 2000, () =>
    reporting(shown.problem, async () => {
      await Promise.all([shown.refresh(), shown.watch()]);
      if (!isOpened && !signal.aborted) await start();
    }),
  );
  return shown.node;
}
