// Calls to the daemon.

// The link that signs in leaves the CSRF token in the fragment, which no server sees.
if (location.hash.startsWith("#csrf=")) {
  localStorage.setItem("csrf", location.hash.slice("#csrf=".length));
  history.replaceState(null, "", "/");
}

const csrf = () => localStorage.getItem("csrf") ?? "none";

const READ_MILLISECONDS = 30000;
/** The status of a call that got no reply. */
export const NO_ANSWER = 0;

export class Problem extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(method, path, body) {
  const headers = { "X-CSRF-Token": csrf(), "Content-Type": "application/json" };
  const isRead = method === "GET";
  const signal = isRead ? AbortSignal.timeout(READ_MILLISECONDS) : null;
  const [response, text] = await fetch(path, { method, headers, body: body && JSON.stringify(body), cache: "no-store", signal })
    .then(async (response) => /** @type {const} */ ([response, await response.text()]))
    .catch(() => {
      throw new Problem(NO_ANSWER, `The daemon does not answer${isRead ? "" : ", so it is not known whether this was done"}.`);
    });
  const reply = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (!response.ok) throw new Problem(response.status, reply?.message ?? response.statusText);
  return reply;
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} [query] Empty values are left out.
 * @returns {Promise<T>}
 */
export function get(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value || value === 0 ? [[key, String(value)]] : []));
  return call("GET", pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path);
}

/**
 * Takes "not found" for an answer.
 * @template T
 * @param {Promise<T>} reply
 */
export function orNull(reply) {
  return reply.catch((error) => {
    if (error instanceof Problem && error.status === 404) return null;
    throw error;
  });
}

export function openStream() {
  return new WebSocket(`ws://${location.host}/ws/live?heartbeat=true`, ["paddock", csrf()]);
}

/** Has the page fetch its data now, after something was changed. */
export function changed() {
  dispatchEvent(new Event("changed"));
}
