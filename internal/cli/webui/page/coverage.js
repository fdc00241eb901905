// The findings, and which of the draft's events each source reported.
import { fetchResult } from "./api.js";
import { h, loadInto, renderCard, renderSelect, renderTable, renderTag } from "./dom.js";
import { countFindings, renderFindings, renderNotes, renderSessionLink } from "./findings.js";
import { formatCount, formatLabel, formatNumber, LANES, PERIODS } from "./format.js";
import { createSignalSource, replaceRoute } from "./route.js";

/** @import { Cell, Coverage, Source } from "./types.js" */

/** @type {import("./route.js").View} */
export function renderCoverageView(params, signal) {
  const period = renderSelect("Period", PERIODS, params.get("since"));
  const results = h("div", { id: "results", class: "stack" });
  const nextSignal = createSignalSource(signal);
  function loadCoverage() {
    const requestSignal = nextSignal();
    replaceRoute("coverage", { since: period.value });
    loadInto(results, requestSignal, async () => renderReport(await fetchResult("coverage", { since: period.value }, requestSignal)));
  }
  period.addEventListener("change", loadCoverage);
  loadCoverage();
  return [
    h("header", "title", h("h1", {}, "Coverage"), h("p", {}, "What each enforcement point reported, and where they disagree."), period),
    results,
  ];
}

/** @param {Coverage} coverage */
function renderReport(coverage) {
  const { matches, sources } = coverage.report;
  /** @type {(n: number, text: string, tone?: string) => HTMLElement} */
  const renderMetric = (n, text, tone = "") => h("div", `card figure ${tone}`, h("strong", {}, formatNumber(n)), text);
  return [
    h("div", "figures",
      renderMetric(matches.calls, "tool calls reported by agents"), renderMetric(matches.gateway, "confirmed by a gateway"),
      renderMetric(matches.host, "confirmed by a host"), renderMetric(countFindings(coverage), "findings", countFindings(coverage) > 0 ? "warn" : "")),
    renderCard("Findings", renderFindings(coverage, renderSessionLink), renderNotes(coverage)),
    h("div", "matrices", LANES.map((lane) => renderMatrix(lane, sources.filter((source) => source.kind === lane)))),
  ];
}

/**
 * @param {string} lane
 * @param {Source[]} sources
 */
function renderMatrix(lane, sources) {
  const rows = (sources[0]?.events ?? []).map(({ event }, i) =>
    h("tr", {}, h("th", { scope: "row", title: event }, formatLabel(event.slice(lane.length + 1))), sources.map((source) => renderCell(source.events[i]))));
  const names = sources.map((source) => h("span", { title: source.hosts.join(", ") }, source.name,
    h("span", "minor", formatCount(source.records, "record"), source.imported > 0 && `, ${formatNumber(source.imported)} imported`)));
  return h("section", `card flush matrix ${sources.length > 2 ? "wide" : ""}`, h("h2", `dot ${lane}`, formatLabel(lane)),
    rows.length > 0 ? renderTable(["Event", ...names], rows) : h("p", "empty", `No ${lane} reported in this period.`));
}

/** @param {Cell | undefined} seen */
function renderCell(seen) {
  if (seen?.state !== "seen") return h("td", seen?.state ?? "", seen?.state === "cannot_give" ? "not supported" : "not seen");
  return h("td", {}, h("div", "tags", renderTag(`✓ ${formatNumber(seen.count)}`, "good"),
    Object.entries(seen.missing ?? {}).map(([claim, n]) => renderTag(`${formatNumber(n)} without ${claim}`, "warn"))));
}
