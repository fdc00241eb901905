// Times are in UTC, as in the records, so that they are equal for all viewers.

/** @type {[value: string, text: string][]} */
export const PERIODS = [["", "All time"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];

export const LANES = /** @type {const} */ (["agent", "gateway", "host"]);

/** @param {string} time */
const toISO = (time) => new Date(time).toISOString();

/** @param {string} time */
export const formatTimestamp = (time) => `${toISO(time).slice(0, 19).replace("T", " ")} UTC`;

/** @param {string} time */
export const formatClock = (time) => toISO(time).slice(11, 23);

/** @param {number} n */
export const formatNumber = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const formatCount = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} name */
export const formatLabel = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ").replace("mcp", "MCP");

/**
 * @param {string} from
 * @param {string} to
 */
export function formatDuration(from, to) {
  const seconds = (Date.parse(to) - Date.parse(from)) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}
