// The service's API, and JSON whose numbers keep their digits.

/** A number that JavaScript would write differently stays as its source text, and is sent back as that. */
export function parse(text) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

/** For arithmetic on a parsed number, which is left out when it is zero. */
export const number = (value) => Number(value?.rawJSON ?? value ?? 0);

export const session = {};
export const may = (...roles) => roles.some((role) => session.roles.includes(role));

export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `api/${path}${given.size ? `?${given}` : ""}`;
}

/** What a screen keeps after the `?` of its address. */
export const hashQuery = (otherwise = {}) =>
  new URLSearchParams(location.hash.match(/\?.*/)?.[0] ?? otherwise);

/** All tabs share one cookie, so each request names the user that this page shows. */
export async function request(url, method = "GET", body = undefined, more = {}, signal = undefined) {
  const headers = { "X-Tukang": "1", "Content-Type": "application/json", ...more };
  if (session.name) headers["X-Tukang-User"] = encodeURIComponent(session.name);
  const unreachable = () => {
    throw new Error("The service cannot be reached.");
  };
  const response = await fetch(url, { method, headers, body, signal }).catch(unreachable);
  if (response.ok) return response.text().catch(unreachable);
  const problem = await response.json().catch(() => ({}));
  const { detail = `The service answered ${response.status}.` } = problem;
  const message = typeof detail === "string" ? detail : JSON.stringify(detail);
  const isCurrent = session.name && headers["X-Tukang-User"] === encodeURIComponent(session.name);
  if (response.status === 401 && isCurrent) dispatchEvent(new CustomEvent("signed-out", { detail: message }));
  throw Object.assign(new Error(message), { status: response.status, problem });
}

export const get = async (path, query) => parse(await request(address(path, query)));
export const send = async (path, body, method = "POST") =>
  parse((await request(address(path), method, JSON.stringify(body))) || "null");
export const runPath = (id) => `runs/${encodeURIComponent(id)}`;

/** Runs `work` now, and again after each pause until the signal aborts. */
export async function poll(signal, milliseconds, work) {
  while (!signal.aborted) {
    await work();
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
