// The URL fragment encodes the route: #VIEW?PARAMETERS.

/** @typedef {Record<string, string | null | undefined>} Params */
/** @typedef {(params: URLSearchParams, signal: AbortSignal) => import("./dom.js").Child[]} View */

/**
 * Returns the query string of params, omitting empty values.
 * @param {Params} params
 */
export function encodeParams(params) {
  const encoded = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value) encoded.set(name, value);
  return encoded.size > 0 ? `?${encoded}` : "";
}

/**
 * @param {string} view
 * @param {Params} params
 */
export const formatLink = (view, params) => `#${view}${encodeParams(params)}`;

/**
 * Stores a view's state in the current history entry.
 * @param {string} view
 * @param {Params} params
 */
export function replaceRoute(view, params) {
  history.replaceState(null, "", formatLink(view, params));
}

export function parseRoute() {
  const [view = "", params = ""] = location.hash.slice(1).split("?");
  return { view, params: new URLSearchParams(params) };
}

/**
 * Returns a function that aborts its previous signal and returns a new one.
 * @param {AbortSignal} [parentSignal] Aborts every returned signal.
 */
export function createSignalSource(parentSignal) {
  let last = new AbortController();
  return () => {
    last.abort();
    last = new AbortController();
    return parentSignal ? AbortSignal.any([parentSignal, last.signal]) : last.signal;
  };
}
