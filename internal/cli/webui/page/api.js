import { encodeParams } from "./route.js";

/** @import { Params } from "./route.js" */
/** @import { Session } from "./types.js" */
/** @typedef {{data?: unknown, last?: boolean, bad?: number, problems?: string[], error?: string, incomplete?: string, choices?: Session[]}} ResponseLine */

/** A session id has several owners, and the request chose none of them. */
export class OwnerError extends Error {
  /** @param {Session[]} choices */
  constructor(choices) {
    super("Choose the owner of this session.");
    this.choices = choices;
  }
}

/**
 * Receives the integrity problems of every API response.
 * @type {{show: (bad: number, problems: string[]) => void}}
 */
export const integrityAlert = { show: () => {} };

/**
 * Calls onItem with each item of an NDJSON response. Throws if the response is truncated.
 * @param {string} endpoint
 * @param {Params} params
 * @param {AbortSignal} signal
 * @param {(item: unknown) => void} onItem
 */
export async function streamResults(endpoint, params, signal, onItem) {
  const response = await fetch(`api/${endpoint}${encodeParams(params)}`, { signal }).catch(() => {
    throw new Error("Cannot connect to agentaudit ui. If it has stopped, restart it and open its new link.");
  });
  if (!response.ok || !response.body) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const parsed = /** @type {ResponseLine} */ (JSON.parse(line));
      if (parsed.data) onItem(parsed.data);
      if (parsed.bad) integrityAlert.show(parsed.bad, parsed.problems ?? []);
      if (parsed.choices) throw new OwnerError(parsed.choices);
      if (parsed.error) throw new Error(parsed.error);
      if (parsed.last) return parsed.incomplete;
    }
  }
  throw new Error("The response was truncated. Reload the page.");
}

/**
 * @typedef {object} Responses
 * @property {{sessions: import("./types.js").Session[], more: boolean, sessionless: number}} sessions
 * @property {import("./types.js").Matches} matches
 * @property {import("./types.js").StoredRecord} record
 * @property {import("./types.js").Coverage} coverage
 * @property {import("./types.js").Verification} verification
 */

/**
 * @template {keyof Responses} Endpoint
 * @param {Endpoint} endpoint
 * @param {Params} params
 * @param {AbortSignal} signal
 */
export async function fetchResult(endpoint, params, signal) {
  /** @type {unknown} */
  let result;
  const incomplete = await streamResults(endpoint, params, signal, (item) => (result = item));
  return { .../** @type {Responses[Endpoint]} */ (result), incomplete };
}
