// Keeps a run's page up to date. Asking is enough for that; a stream adds speed, and text as it is written.
import { address, get, parse, poll, runPath } from "../api.js";
import { reporting } from "../view.js";

const PIECES = ["text", "thinking", "arguments", "progress", "request_failed"];
const TURNS = ["started", "resumed", "steered", "decision", "finished", "erased"]; // They change the status.
const LIVE = ["running", "ready", "paused", "interrupted"];

/** A browser has six connections to a host for all its tabs, so only the tab last used holds a stream. */
class Stream {
  tabs = new BroadcastChannel("stream");
  hasTurn = false;

  constructor(signal, url, onmessage) {
    this.url = url;
    this.onmessage = onmessage;
    this.tabs.onmessage = ({ data }) => data >= this.since && this.leave();
    addEventListener("focus", () => this.claim(), { signal });
    addEventListener("pagehide", () => this.leave(), { signal });
    signal.addEventListener("abort", () => this.leave());
    signal.addEventListener("abort", () => this.tabs.close());
    this.claim();
  }

  claim() {
    if (document.hidden) return;
    this.hasTurn = true;
    this.since = Date.now();
    this.tabs.postMessage(this.since);
  }

  leave() {
    this.hasTurn = false;
    this.want(false);
  }

  want(isWanted) {
    if (!isWanted || !this.hasTurn) return this.source?.close();
    if (this.source && this.source.readyState !== EventSource.CLOSED) return;
    this.source = Object.assign(new EventSource(this.url), { onmessage: this.onmessage });
  }
}

/** Gives `page` each event once, in order. The function that it returns asks again at once. */
export function follow(signal, id, page) {
  let [seen, latest, isQueued] = [0, Promise.resolve(), false];
  const take = (event, position) => {
    if (position !== seen) return false;
    seen += 1;
    page.add(event);
    return true;
  };
  const stream = new Stream(signal, address(`${runPath(id)}/events`), ({ data, lastEventId }) => {
    const [event, position] = [parse(data), Number(lastEventId)];
    if (!PIECES.includes(event.type)) return take(event, position) && TURNS.includes(event.type) && refresh();
    if (position + 1 === seen) page.piece(event); // Otherwise the page may have its reply whole.
  });
  const check = async () => {
    isQueued = false;
    const first = seen;
    const { events, status, actions } = await get(`${runPath(id)}/standing`, { seen: first });
    for (const [at, event] of events.entries()) take(event, first + at);
    page.stand(status, actions);
    stream.want(LIVE.includes(status));
  };
  const refresh = () => {
    if (!isQueued) latest = latest.then(() => reporting(page.broken, check));
    isQueued = true;
    return latest;
  };
  poll(signal, 2000, () => (document.hidden && seen ? null : refresh()));
  addEventListener("signed-in", refresh, { signal });
  document.addEventListener("visibilitychange", refresh, { signal });
  return refresh;
}
