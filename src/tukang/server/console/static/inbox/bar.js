// The buttons under a call. Those that decide lie in the right half and all others in the left, at any
// width, and none that decides is ever given the focus. So no press, repeated, leads on to a decision.

import { isRepeat, overlap } from "../presses.js";
import { alertLine, button, el, fill } from "../view.js";

export class Bar {
  problem = alertLine();
  controls = el("fieldset", { disabled: true });
  node = el("footer", this.problem, this.controls);
  decisions = el("div.decisions");
  lift = 0;

  /** `steps` lead elsewhere, and `decisions` come from `deciding`. */
  offer({ lead, steps = [], decisions = [], outcome }) {
    this.problem.textContent = "";
    this.decisions = el("div.decisions", decisions);
    fill(this.controls, lead, el("div.steps", steps), this.decisions, outcome);
    this.keepClear();
  }

  deciding(label, action, kind) {
    const onclick = (event) => (isRepeat() ? this.keepClear() : event.detail < 2 && action());
    const onkeydown = (event) => {
      if (event.repeat && event.key === "Enter") event.preventDefault();
    };
    return Object.assign(button(label, onclick, kind), { onkeydown });
  }

  /** A row or a link that opens the call can be anywhere, so the buttons move out from under it. */
  keepClear() {
    if (this.node.isConnected && this.decisions.firstChild) this.lift += overlap(this.decisions);
    this.controls.style.marginBottom = `${this.lift}px`;
  }

  place() {
    this.lift = 0;
    this.controls.style.marginBottom = "";
    this.keepClear();
  }
}
