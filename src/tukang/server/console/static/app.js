// Signing in, and the frame around the pages.
import { get, may, poll, send, session } from "./api.js";
import { audit } from "./find/audit.js";
import { runs } from "./find/runs.js";
import { inbox } from "./inbox/page.js";
import { runPage } from "./run/page.js";
import {
  alertLine,
  button,
  el,
  empty,
  fill,
  labelled,
  modal,
  reporting,
  submitting,
  visible,
} from "./view.js";

const PAGES = { inbox: "Inbox", runs: "Runs", audit: "Audit log" };
const brand = () => el("span.brand", el("img", { src: "console/icon.svg", alt: "" }), el("span", "tukang"));
const NEEDS = { inbox: ["review", "read"], runs: ["start", "review", "read"], audit: ["read"] };
const openPages = () => Object.keys(PAGES).filter((page) => may(...NEEDS[page]));
const HEARTBEAT = 5000;
let leaving = new AbortController();

function signInForm(then, why) {
  const token = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const problem = alertLine();
  const onsubmit = submitting(problem, async () => {
    then(await send("session", { token: token.value }));
  });
  queueMicrotask(() => token.focus());
  const hint = el("p.muted", "Use your own token, or the one that ", el("code", "tukang serve"), " printed.");
  const submit = el("button.primary", "Sign in");
  return el(
    "form.sign-in.card",
    { onsubmit },
    brand(),
    el("h1", "Sign in"),
    why && el("p.note.warn", visible(why)),
    hint,
    labelled("Token", token),
    submit,
    problem,
  );
}

/** Over the page, so that an edit in progress outlives the session. */
function signInAgain(event) {
  if (document.querySelector("dialog .sign-in")) return;
  const form = signInForm((who) => {
    dialog.close();
    if (who.name === session.name && String(who.roles) === String(session.roles))
      dispatchEvent(new Event("signed-in"));
    else enter(who);
  }, event.detail);
  const dialog = modal(form);
}

function header(current) {
  const link = (page) =>
    el("a", { href: `#/${page}`, ariaCurrent: page === current ? "page" : null }, PAGES[page]);
  const problem = alertLine();
  const signOut = () =>
    reporting(problem, () => send("session", undefined, "DELETE").then(() => location.reload()));
  // A page that asks for nothing would not learn that the session has ended.
  const check = () =>
    document.hidden ||
    get("session").then(
      () => fill(problem),
      () => {},
    );
  addEventListener("focus", check, { signal: leaving.signal });
  setTimeout(poll, HEARTBEAT, leaving.signal, HEARTBEAT, check);
  const who = el("span.who.muted", { title: session.roles.join(", ") }, visible(session.name));
  return el(
    "header.top",
    brand(),
    el("nav", openPages().map(link)),
    problem,
    who,
    button("Sign out", signOut, "quiet"),
  );
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [, name, ...rest] = location.hash.split("?")[0].split("/"); // A screen keeps its filters in the query.
  const page = openPages().includes(name) ? name : openPages()[0];
  // Unlike decodeURIComponent, this does not throw on an address that was cut short.
  const ids = page === name ? rest.map((part) => new URLSearchParams(`id=${part}`).get("id")) : [];
  const main = { inbox, runs: ids[0] ? runPage : runs, audit }[page](leaving.signal, ...ids);
  document.title = `${PAGES[page]} · tukang`;
  fill(document.body, header(page), Object.assign(main, { tabIndex: -1 }));
  main.focus({ preventScroll: true });
}

function enter(who) {
  Object.assign(session, who);
  addEventListener("hashchange", route);
  addEventListener("signed-out", signInAgain);
  route();
}

if (JSON.rawJSON) {
  get("session").then(enter, () => fill(document.body, el("main.centre", signInForm(enter))));
} else {
  const why = "It would round large numbers in a call. Use Chrome 114, Firefox 135, Safari 18.4 or later.";
  fill(document.body, el("main.centre", empty("This browser is too old", why)));
}
