// Hands OpenClaw's hooks to agentaudit-hook, which records them, decides, and
// deals with a collector that is away. `agentaudit install` writes this file.
import { spawn } from "node:child_process";

/**
 * @typedef {object} Hook
 * @property {string[]} command The program and its arguments.
 * @property {object} [refusal] The answer if the program cannot be run. Observations have none.
 */

/**
 * @typedef {object} Api The part of OpenClaw's plugin interface that is used here.
 * @property {{hooks?: Record<string, Hook>}} [pluginConfig]
 * @property {{warn(message: string): void}} logger
 * @property {(name: string, handler: (event: unknown, ctx: unknown) => Promise<object | undefined>) => void} on
 */

// OpenClaw blocks a call after 15 s, even where the user chose to fail open.
const LIMIT_MS = 14_000;

/**
 * Spells live objects, which may hold cycles, errors and big integers, as JSON.
 * @param {unknown} payload
 */
function serialize(payload) {
  /** @type {unknown[]} */
  const ancestors = [];
  return JSON.stringify(payload, function (_key, value) {
    if (typeof value === "bigint") return value.toString();
    if (value instanceof Error) return value.message;
    if (typeof value !== "object" || value === null) return value;
    while (ancestors.length > 0 && ancestors.at(-1) !== this) ancestors.pop();
    if (ancestors.includes(value)) return undefined;
    ancestors.push(value);
    return value;
  });
}

/**
 * Runs a command on an input, and resolves to what it printed.
 * @param {string[]} command
 * @param {string} input
 * @returns {Promise<string>}
 */
function run([program = "", ...args], input) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, {
      stdio: ["pipe", "pipe", "inherit"],
      signal: AbortSignal.timeout(LIMIT_MS),
      killSignal: "SIGKILL",
      windowsHide: true,
    });
    let output = "";
    child.on("error", reject);
    child.on("close", (status, signal) => {
      if (status === 0) resolve(output);
      else reject(new Error(`${program} ended with ${signal ?? status}`));
    });
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    // The exit status tells why the input was not read.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

export default {
  id: "agentaudit",
  name: "agentaudit",
  /** @param {Api} api */
  register(api) {
    for (const [hook, { command, refusal }] of Object.entries(api.pluginConfig?.hooks ?? {})) {
      api.on(hook, async (event, ctx) => {
        try {
          const answer = JSON.parse(await run(command, serialize({ hook, event, ctx })));
          return Object.keys(answer).length > 0 ? answer : undefined;
        } catch (error) {
          api.logger.warn(`agentaudit: ${hook} was not recorded: ${error}`);
          return refusal;
        }
      });
    }
  },
};
