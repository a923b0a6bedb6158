// A call's row in the list. It keeps its height whatever it comes to say, so the rows below stay put.
import { badge, button, el, fill, json, time, visible } from "../view.js";
import { summary } from "./outcome.js";

const MONEY = /amount|price|total|sum|cents|cost|value|quantity/i;
const isNumber = (value) =>
  typeof value === "number" ||
  JSON.isRawJSON(value) ||
  (typeof value === "string" && /^-?\d+\.\d+$/.test(value));
const leaves = (values) =>
  Object.entries(values).flatMap(([name, value]) =>
    value?.constructor === Object ? leaves(value) : [[name, value]],
  );

/** Numbers come first, and amounts first among them, since the end of the line may be cut off. */
function gist(call) {
  const given = leaves(call.arguments ?? {});
  const numbers = given
    .filter(([, value]) => isNumber(value))
    .toSorted(([a], [b]) => Number(MONEY.test(b)) - Number(MONEY.test(a)))
    .map(([name, value]) => `${name} ${typeof value === "string" ? value : json(value)}`);
  const texts = given
    .flatMap(([, value]) => value)
    .filter((value) => typeof value === "string" && value && !isNumber(value))
    .map((text) => text.slice(0, 120));
  return visible([...numbers.slice(0, 2), ...texts.slice(0, 2)].join(" · "));
}

export class Row {
  isSettled = false;
  /** Nothing more can come of it. */
  isFinal = false;
  askedAt = 0;
  answeredAt = 0;
  /** @type {import("./review.js").Review | undefined} */
  view;

  constructor(call, onclick) {
    this.call = call;
    this.state = el("span", badge(call.reason === "approval" ? `${call.risk} risk` : call.reason));
    this.who = el("span", visible(call.principal ?? ""));
    const lines = [
      el("span.line", el("strong", visible(call.tool)), this.state),
      el("span.gist", gist(call)),
      el("span.line.muted", this.who, time(call.at)),
    ];
    this.button = button(lines, onclick, "row");
    this.node = el("li", this.button);
  }

  settle(label, tone = "quiet") {
    this.isSettled = true;
    this.button.classList.add("settled");
    fill(this.state, el(`span.badge.${tone}`, label));
  }

  show(fate) {
    if (fate.stage === "waiting") return;
    const { label, tone, verdict } = summary(fate);
    this.isFinal = ["ended", "asked_again", "removed"].includes(fate.stage);
    this.settle(label, tone);
    if (verdict) this.who.textContent = verdict;
  }
}
