// The result of `agentaudit verify`, and its basis.
import { fetchResult } from "./api.js";
import { getElement, h, loadInto, renderCard, renderDefinitions, renderTable, renderTag, setChildren } from "./dom.js";
import { formatCount, formatNumber, formatTimestamp } from "./format.js";
import { createSignalSource } from "./route.js";

/** @import { Problem, Verification } from "./types.js" */

const MAX_CHAINS = 200;
const nextSignal = createSignalSource();

/** @type {Promise<Verification>} */
let verification;
let reverified = false;

/**
 * Requests the verification result, and shows it in the top bar.
 * @param {boolean} refresh
 */
export function requestVerification(refresh) {
  const signal = nextSignal();
  /** @type {(text: string, tone: string) => void} */
  const setBadge = (text, tone) => {
    if (signal.aborted) return;
    getElement("verdict").className = `tag ${tone}`;
    setChildren(getElement("verdict"), text);
  };
  setBadge("Verifying…", "");
  verification = fetchResult("verification", { refresh: refresh ? "1" : "" }, signal);
  verification.then(
    ({ report, checked }) => (report.ok ? setBadge(`✓ Intact at ${formatTimestamp(checked).slice(11)}`, "good") : setBadge("✕ Verification failed", "bad")),
    () => setBadge("Verification error", "warn"));
}

/** Repeats verification after a response reports a problem, which may be newer than the result. */
export function reverifyOnce() {
  if (!reverified) requestVerification(true);
  reverified = true;
}

/** @type {import("./route.js").View} */
export function renderIntegrityView(_params, signal) {
  const results = h("div", { id: "results", class: "stack" });
  const nextViewSignal = createSignalSource(signal);
  const show = () => loadInto(results, nextViewSignal(), async () => renderReport(await verification));
  const verifyButton = h("button", { type: "button", click: () => { reverified = false; requestVerification(true); show(); } }, "Verify again");
  show();
  return [h("header", "title", h("h1", {}, "Integrity"), h("p", {}, "Every record, link and signature in the store is checked."), verifyButton), results];
}

/** @param {Verification} checked */
function renderReport({ report, bases, checked }) {
  const totals = `${formatCount(report.records, "record")} in ${formatCount(report.segments, "segment")} and ${formatCount(report.chains.length, "chain")}`;
  const chains = report.chains.toSorted((a, b) => Date.parse(b.until) - Date.parse(a.until)).slice(0, MAX_CHAINS);
  return [
    h("section", `card verdict ${report.ok ? "good" : "bad"}`, h("span", { class: "seal", "aria-hidden": "true" }, report.ok ? "✓" : "✕"),
      h("div", {}, h("h2", {}, report.ok ? "The evidence is intact" : `The evidence does not verify: ${formatCount(report.failures, "finding")}`),
        h("p", {}, `${totals} are verified. Checked at ${formatTimestamp(checked)}.`))),
    renderProblems("Findings", report.findings, "bad"),
    renderCard("Verification basis", renderDefinitions(bases.map(({ label, lines }) => [label, lines.map((line) => h("div", line.startsWith(" ") ? "mono" : "", line))]))),
    renderProblems("Notes", report.notes, "warn"),
    chains.length > 0 && h("section", "card flush", h("h2", {}, chains.length < report.chains.length ? `The latest ${MAX_CHAINS} chains` : "Chains"),
      renderTable(["Collector", "Chain and signed checkpoint", "Records", "From", "Until"], chains.map((c) => h("tr", {},
        h("td", {}, c.collector),
        h("td", {}, h("details", {}, h("summary", "mono", c.chain), h("pre", {}, c.checkpoint.split("\n").map((line) => h("div", {}, line || " "))))),
        [formatNumber(c.records), formatTimestamp(c.from), formatTimestamp(c.until)].map((text) => h("td", "unbroken", text)))))),
  ];
}

/**
 * @param {string} title
 * @param {Problem[]} list
 * @param {string} tone
 */
function renderProblems(title, list, tone) {
  return list.length > 0 && renderCard(title, h("ul", "flaws", list.map((problem) =>
    h("li", {}, renderTag(problem.kind, tone), h("div", {}, h("div", {}, problem.detail), h("div", "minor mono", problem.where))))));
}
