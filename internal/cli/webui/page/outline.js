// A session's steps as a flat list, with filter and collapse state.

/** @import { Step } from "./types.js" */

/**
 * @typedef {object} Row
 * @property {Step} step
 * @property {Row | undefined} parent
 * @property {number} depth
 * @property {number} at Milliseconds since 1970.
 * @property {number} lane
 * @property {boolean} collapsed
 * @property {boolean} flagged A finding references the step.
 * @property {boolean} matches
 */

/** @param {{chain: string, seq: number}} ref */
export const formatRefKey = (ref) => `${ref.chain}#${ref.seq}`;

/**
 * Returns the CSS tone class of a decision or an outcome.
 * @param {string | undefined} word
 */
export function getTone(word = "") {
  if (/^(deny|denied|reject|blocked|withhold)$/.test(word)) return "bad";
  return /^(ask|mask|failed|failure|interrupted|none|[45]\d\d)$/.test(word) ? "warn" : "";
}

/** @param {Row} row */
export function getRowTone({ step, flagged }) {
  return getTone(step.decision) || getTone(step.outcome) || (flagged || step.unexplained || step.kind === "auth" ? "warn" : "");
}

/** @param {Row} row */
export const isNotable = (row) => getRowTone(row) !== "";

export class Outline {
  /** @type {Row[]} */
  rows = [];
  /** @type {Row[]} */
  visibleRows = [];
  /** @type {((row: Row) => boolean) | undefined} */
  predicate;
  matches = 0;

  /**
   * @param {Step} step
   * @param {Row} [parent]
   */
  add(step, parent) {
    const lane = step.kind === "gateway" ? 1 : step.kind === "host" ? 2 : 0;
    const row = { step, parent, lane, depth: parent ? parent.depth + 1 : 0, at: Date.parse(step.time), collapsed: false, flagged: false, matches: false };
    const start = this.rows.push(row) - 1;
    for (const child of step.steps ?? []) this.add(child, row);
    if (!parent) this.#filterRows(start);
  }

  /**
   * Shows only the rows that match predicate, with their ancestors and descendants.
   * @param {Outline["predicate"]} predicate
   */
  applyFilter(predicate) {
    [this.predicate, this.visibleRows, this.matches] = [predicate, [], 0];
    this.#filterRows(0);
  }

  /** @param {number} start The index in rows of a top-level step. */
  #filterRows(start) {
    const rows = this.rows.slice(start);
    const ancestors = new Set();
    for (const row of rows) {
      row.matches = this.predicate?.(row) ?? false;
      if (!row.matches) continue;
      this.matches++;
      for (let p = row.parent; p; p = p.parent) ancestors.add(p);
    }
    for (const row of rows) {
      let [included, hidden] = [!this.predicate || row.matches || ancestors.has(row), false];
      for (let p = row.parent; p; p = p.parent) [included, hidden] = [included || p.matches, hidden || p.collapsed];
      if (included && !hidden) this.visibleRows.push(row);
    }
  }

  /** @param {Row} row */
  toggle(row) {
    row.collapsed = !row.collapsed;
    this.applyFilter(this.predicate);
  }

  /** @param {Row} row */
  revealRow(row) {
    for (let p = row.parent; p; p = p.parent) p.collapsed = false;
    this.applyFilter(undefined);
  }

  /** @param {string} key */
  find(key) {
    return key ? this.rows.find((row) => formatRefKey(row.step) === key) : undefined;
  }

  /** @param {string[]} keys */
  flag(keys) {
    if (keys.length === 0) return;
    const keySet = new Set(keys);
    for (const row of this.rows) row.flagged = keySet.has(formatRefKey(row.step));
    this.applyFilter(this.predicate);
  }
}
