// What a call would do, as it stands or as it is being edited.
import { address, parse, request } from "../api.js";
import { button, el, exact, fields, fill, json, visible } from "../view.js";
import { section } from "./facts.js";

const TRIES = 3; // For a preview that raises: each try is logged by the service.

function drawn({ kind, fields: labels, text, cut }) {
  const tone = (line) => ({ "+": "added", "-": "removed", "@": "hunk" })[line[0]] ?? "same";
  const lines = () => text.split("\n").map((line) => el(`span.${tone(line)}`, exact(line)));
  const body =
    kind === "diff"
      ? el("pre.diff", text ? lines() : el("span", "No line changes."))
      : el(`pre.${kind}`, exact(text));
  const warning = cut && el("p.note.warn", "This preview is cut short. The arguments are whole.");
  return [warning, el("div.card.preview", fields(labels, "dl.headers"), body)];
}

export class Preview {
  node = el("div");
  isLoading = false;
  failures = 0;
  /** @type {AbortController | undefined} */
  asking;

  constructor(call, onchange = () => {}) {
    this.call = call;
    this.onchange = onchange;
  }

  /** Starts afresh. `edit` is JSON text. */
  async open(edit = undefined) {
    this.close();
    this.edit = edit;
    this.isLoading = true;
    this.show(el("p.muted.loading", { role: "status" }, "Loading the preview…"));
    this.onchange();
    await this.load();
  }

  /** A request left open would hold one of the few connections that a decision needs. */
  close() {
    this.asking?.abort();
    this.asking = this.shown = undefined;
    this.isLoading = false;
    this.failures = 0;
    fill(this.node);
  }

  /** What a call would change can change while it is open, and what failed may work now. */
  recheck() {
    const isRetried = this.shown?.isUnanswered || (this.failures > 0 && this.failures < TRIES);
    if (this.shown && !this.asking && (this.call.state || isRetried)) this.load();
  }

  async load() {
    this.asking = new AbortController();
    const { signal } = this.asking;
    const [method, body] = this.edit ? ["POST", `{"edit": ${this.edit}}`] : ["GET", undefined];
    const shown = await request(address(`pending/${this.call.id}/preview`), method, body, {}, signal).then(
      parse,
      ({ message, status }) => ({ problem: message, refused: status === 422, isUnanswered: status !== 422 }),
    );
    if (signal.aborted) return;
    this.failures = shown?.problem && !shown.stale && !shown.refused ? this.failures + 1 : 0;
    if (!shown) fill(this.node);
    else if (json(shown) !== json(this.shown ?? null))
      this.show(shown.problem ? this.trouble(shown) : drawn(shown));
    this.shown = shown;
    this.asking = undefined;
    this.isLoading = false;
    this.onchange();
  }

  trouble({ problem, stale, refused }) {
    const title = stale ? "Out of date" : refused ? "This edit would be refused" : "No preview";
    const again = !stale && !refused && button("Try again", () => this.open(this.edit));
    return el("div.note.warn", el("strong", title), el("p", visible(problem)), again);
  }

  show(content) {
    fill(this.node, section(this.edit ? "Preview of your edit" : "Preview", content));
  }
}
