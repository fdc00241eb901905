// The session overview: one track per enforcement point, on a linear time axis.
import { h, setChildren } from "./dom.js";
import { formatClock, formatLabel, LANES } from "./format.js";
import { getRowTone } from "./outline.js";

/** @import { Outline, Row } from "./outline.js" */

/** The number of time slots per track. Steps in one slot are drawn as one mark. */
const SLOT_COUNT = 400;

export class Overview {
  #tracks = LANES.map((lane) => h("div", `track ${lane}`));
  #window = h("div", "window");
  #axis = h("div", "axis");
  #outline;
  #from = 0;
  #length = 1;

  /**
   * @param {Outline} outline
   * @param {(row: Row) => void} onSelect
   */
  constructor(outline, onSelect) {
    this.#outline = outline;
    const plot = h("div", "plot", this.#window, this.#tracks);
    plot.addEventListener("click", (event) => {
      const box = plot.getBoundingClientRect();
      const at = this.#from + (this.#length * (event.clientX - box.left)) / box.width;
      const lane = this.#tracks.findIndex((track) => track === event.target);
      const inLane = outline.visibleRows.filter((row) => row.lane === lane);
      const rows = inLane.length > 0 ? inLane : outline.visibleRows;
      if (rows.length > 0) onSelect(rows.reduce((best, row) => (Math.abs(row.at - at) < Math.abs(best.at - at) ? row : best)));
    });
    // The step list has the same content and is keyboard accessible.
    this.element = h("div", { class: "overview", "aria-hidden": "true" },
      h("div", "names", LANES.map((lane) => h("div", lane, formatLabel(lane)))), plot, this.#axis);
  }

  /** @param {number} at */
  #getFraction(at) {
    return (at - this.#from) / this.#length;
  }

  draw() {
    const { rows, predicate } = this.#outline;
    if (rows.length === 0) return;
    this.#from = rows.reduce((least, row) => Math.min(least, row.at), Infinity);
    this.#length = rows.reduce((most, row) => Math.max(most, row.at - this.#from), 1);
    // A slot shows the highest severity of its steps.
    const ranks = ["faint", "plain", "warn", "bad"];
    const slots = LANES.map(() => new Int8Array(SLOT_COUNT + 1).fill(-1));
    for (const row of rows) {
      const [lane, slot] = [slots[row.lane], Math.round(this.#getFraction(row.at) * SLOT_COUNT)];
      if (lane) lane[slot] = Math.max(lane[slot] ?? 0, predicate && !row.matches ? 0 : ranks.indexOf(getRowTone(row) || "plain"));
    }
    this.#tracks.forEach((track, lane) => setChildren(track, Array.from(slots[lane] ?? [], (rank, slot) => {
      const mark = rank >= 0 && h("i", ranks[rank]);
      if (mark) mark.style.left = `${(100 * slot) / SLOT_COUNT}%`;
      return mark;
    })));
    setChildren(this.#axis, [0, 0.5, 1].map((fraction) => {
      const time = new Date(this.#from + fraction * this.#length).toISOString();
      return h("span", {}, this.#length > 12 * 3600_000 && `${time.slice(0, 10)} `, formatClock(time));
    }));
  }

  /**
   * Highlights the time range of the visible rows.
   * @param {Row | undefined} first
   * @param {Row | undefined} last
   */
  markViewport(first, last) {
    this.#window.hidden = !first || !last;
    if (!first || !last) return;
    this.#window.style.left = `${100 * this.#getFraction(first.at)}%`;
    this.#window.style.right = `${100 - 100 * this.#getFraction(last.at)}%`;
  }
}
