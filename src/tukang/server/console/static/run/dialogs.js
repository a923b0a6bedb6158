// The second step of cancelling and of undoing. The browser's own dialog would take a second Enter for a yes.
import { isRepeat } from "../presses.js";
import { button, el, fields, modal, visible } from "../view.js";

const FATES = {
  cannot: "Cannot be undone: its tool has no way to.",
  unknown: "Its outcome is unknown. The undo stops here unless you skip it.",
  undone: "Already undone.",
};

/** The way out has the focus. */
function confirm(title, content, label, act) {
  const keep = Object.assign(
    button("Keep it", () => dialog.close()),
    { autofocus: true },
  );
  const go = () => {
    if (isRepeat()) return;
    dialog.close();
    act();
  };
  const choices = el("div.line", keep, label && button(label, go, "destructive"));
  const dialog = modal(el("div.question.card", el("h2", title), content, choices));
}

export const confirmCancel = (cancel) =>
  confirm("Cancel this run?", el("p", "Its waiting calls will not run."), "Cancel the run", cancel);

/** `undo` is given the ids of the calls to skip. */
export function confirmUndo(steps, undo) {
  const skipped = new Set();
  const row = ({ call_id, tool, status, arguments: given }) => {
    const onchange = () => skipped.delete(call_id) || skipped.add(call_id);
    const box = el("input", { type: "checkbox", onchange });
    const skip = ["can", "unknown"].includes(status) && el("label.check", box, "Skip this call");
    const fate = el("p.muted", FATES[status] ?? "Will be undone.");
    return el("li", el("strong", visible(tool)), fields(given), fate, skip);
  };
  const content = [
    el("p", "The newest goes first. Calls that still wait will not run."),
    el("ol.plan", steps.map(row)),
  ];
  const label = steps.some((step) => step.status === "can") && "Undo these calls";
  confirm("Undo this run?", content, label, () => undo([...skipped]));
}
