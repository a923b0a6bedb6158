// Small parts that a run's steps and its calls share.
import { el, exact, inert, time, visible } from "../view.js";

export const by = (event) => (event.by ? ` by ${visible(event.by)}` : "");
export const prose = (text) => text && el("p.prose", inert(text));
export const aside = (text) => text && el("p.muted", visible(text));
export const clock = (at) => time(at, { hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const moment = (at) => time(at, { dateStyle: "medium", timeStyle: "medium" });

/** Long text starts closed. It takes the focus, so that a keyboard can scroll it. */
export const folded = (title, text, open = text.length < 600) =>
  el(
    "details",
    { open },
    el("summary", title),
    el("pre", { tabIndex: 0 }, exact(text.replaceAll("\r\n", "\n"))),
  );
