// The steps in order, with a column for each lane. The list is virtualized.
import { h, renderTag, setChildren } from "./dom.js";
import { formatClock, formatDuration, formatLabel, formatNumber, formatTimestamp, LANES } from "./format.js";
import { getTone } from "./outline.js";

/** @import { Outline, Row } from "./outline.js" */

/** As in timeline.css. */
const ROW_HEIGHT = 30;
const OVERSCAN_ROWS = 10;

export class Timeline {
  /** @type {Row | undefined} */
  selectedRow;
  /** @type {(first: Row | undefined, last: Row | undefined) => void} */
  onView = () => {};
  header = h("div", { class: "step heading", "aria-hidden": "true" },
    h("span", "time", "Time, UTC"), h("span", "rails", LANES.map((lane) => h("span", lane, formatLabel(lane)))), h("span", "what", "Step"));
  #canvas = h("div", "canvas");
  element = h("div", { class: "steps", role: "tree", tabindex: 0, "aria-label": "Steps" }, this.#canvas);
  #outline;
  #onSelect;

  /**
   * @param {Outline} outline
   * @param {(row: Row) => void} onSelect
   */
  constructor(outline, onSelect) {
    this.#outline = outline;
    this.#onSelect = onSelect;
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.#handleKey(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  draw() {
    const { visibleRows, predicate } = this.#outline;
    this.#canvas.style.height = `${visibleRows.length * ROW_HEIGHT}px`;
    const top = Math.floor(this.element.scrollTop / ROW_HEIGHT);
    const end = Math.min(visibleRows.length, top + Math.ceil(this.element.clientHeight / ROW_HEIGHT));
    const first = Math.max(0, top - OVERSCAN_ROWS);
    const rows = visibleRows.slice(first, end + OVERSCAN_ROWS).map((row, i) => this.#renderRow(row, first + i));
    setChildren(this.#canvas, rows, visibleRows.length === 0 && predicate && h("p", "empty", "No step matches. “Every step” also searches aggregated steps."));
    const active = rows.find((row) => row.ariaSelected === "true");
    if (active) this.element.setAttribute("aria-activedescendant", active.id);
    else this.element.removeAttribute("aria-activedescendant");
    this.onView(visibleRows[top], visibleRows[end - 1]);
  }

  /** @param {Row | undefined} row */
  selectRow(row) {
    const index = row ? this.#outline.visibleRows.indexOf(row) : -1;
    if (!row || index < 0) return;
    const { scrollTop, clientHeight } = this.element;
    const y = index * ROW_HEIGHT;
    const nearest = Math.min(y, Math.max(scrollTop, y + ROW_HEIGHT - clientHeight));
    this.element.scrollTop = Math.abs(nearest - scrollTop) > 2 * ROW_HEIGHT ? y - clientHeight / 3 : nearest;
    if (row !== this.selectedRow) this.#onSelect(row);
    this.selectedRow = row;
    this.draw();
  }

  /** @param {Row} row */
  #toggle(row) {
    if (row.step.steps) this.#outline.toggle(row);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { visibleRows } = this.#outline;
    const row = this.selectedRow;
    const index = row ? visibleRows.indexOf(row) : -1;
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT);
    /** @param {number} to */
    const selectIndex = (to) => this.selectRow(visibleRows[Math.max(0, Math.min(to, visibleRows.length - 1))]);
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowDown: () => selectIndex(index + 1), ArrowUp: () => selectIndex(index - 1),
      PageDown: () => selectIndex(index + page), PageUp: () => selectIndex(index - page),
      Home: () => selectIndex(0), End: () => selectIndex(Infinity),
      ArrowRight: () => (row?.collapsed ? this.#toggle(row) : row?.step.steps && selectIndex(index + 1)),
      ArrowLeft: () => (row?.step.steps && !row.collapsed ? this.#toggle(row) : this.selectRow(row?.parent)),
      Enter: () => row && this.#toggle(row),
    };
    const handler = keys[event.key];
    if (handler) event.preventDefault();
    handler?.();
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  #renderRow(row, index) {
    const { step, lane, parent } = row;
    const rails = h("span", { class: `rails ${LANES[lane]}`, role: "img", "aria-label": LANES[lane] }, h("i", "branch"), h("i", "node"));
    rails.style.setProperty("--lane", String(lane));
    rails.style.setProperty("--from", String(Math.min(lane, parent?.lane ?? lane)));
    const what = h("span", "what",
      h("span", { class: "twisty", click: () => this.#toggle(row) }),
      h("span", "label", step.label), h("span", "subject", step.subject), h("span", "detail", step.detail));
    what.style.setProperty("--depth", String(Math.min(row.depth, 8)));
    const element = h("div", {
      id: `step-${index}`, class: `step ${row.matches ? "match" : ""}`, role: "treeitem", "aria-level": row.depth + 1,
      "aria-selected": String(row === this.selectedRow), "aria-expanded": step.steps && String(!row.collapsed), click: () => this.selectRow(row),
    }, h("span", { class: "time", title: formatTimestamp(step.time) }, formatClock(step.time)), rails, what, h("span", "tags", renderStepTags(row)));
    element.style.top = `${index * ROW_HEIGHT}px`;
    return element;
  }
}

/** @param {Row} row */
function renderStepTags({ step, flagged }) {
  const { decision, outcome, count, end } = step;
  return [
    step.unexplained ? renderTag("no hook record", "warn") : flagged && renderTag("finding", "warn"),
    step.kind === "auth" && renderTag("wider scope", "warn"),
    step.imported && renderTag("imported"),
    count !== undefined && renderTag(`× ${formatNumber(count)}`),
    decision && decision !== "allow" && outcome !== "denied" && renderTag(decision === "none" ? "not enforced" : decision, getTone(decision)),
    outcome && (getTone(outcome) ? renderTag(outcome === "none" ? "no outcome" : outcome, getTone(outcome)) : h("span", "minor", outcome)),
    step.decision_asserted && renderTag("asserted by sender", "warn"),
    h("span", "minor took", end && formatDuration(step.time, end)),
  ];
}
