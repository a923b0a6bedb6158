// A form of filters that live in the address, for the screens that list things.
import { el, labelled, words } from "../view.js";

export const input = (label, name, more = {}) => labelled(label, el("input", { name, ...more }));
/** A longer year is no date to `Date`, and the filter would be dropped. */
export const day = (label, name) => input(label, name, { type: "date", max: "9999-12-31" });

export function choice(label, name, options) {
  const option = (value) => el("option", { value }, words(value) || "any");
  return labelled(label, el("select", { name }, ["", ...options].map(option)));
}

/** `given` has the values that it starts with. */
export function filterForm(given, ...controls) {
  const form = el("form.filters", { role: "search" }, ...controls);
  for (const control of form.querySelectorAll("[name]")) control.value = given.get(control.name) ?? "";
  return form;
}

export const chosen = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

/** In the reader's time zone. A day with no time counts whole. */
export function asQuery({ from = "", from_time = "", to = "", to_time = "", ...rest }) {
  const since = new Date(`${from}T${from_time || "00:00"}`);
  const until = new Date(`${to}T${to_time || "00:00"}`);
  if (!to_time) until.setDate(until.getDate() + 1);
  return { ...rest, since: from && since.toJSON(), until: to && until.toJSON() };
}
