// Renders the inconsistencies between enforcement points.
import { h, renderTag } from "./dom.js";
import { formatCount, formatNumber, formatTimestamp } from "./format.js";
import { formatLink } from "./route.js";

/** @import { Coverage, Finding } from "./types.js" */

/** @param {Coverage} coverage */
export const countFindings = ({ report }) => Object.values(report.counts).reduce((sum, n) => sum + n, 0);

/**
 * Lists the findings by type, most severe first.
 * @param {Coverage} coverage
 * @param {(finding: Finding) => import("./dom.js").Child} action
 */
export function renderFindings({ report, titles }, action) {
  const groups = titles.flatMap(({ type, title }) => {
    const listed = report.findings.filter((finding) => finding.type === type);
    const more = (report.counts[type] ?? 0) - listed.reduce((sum, finding) => sum + finding.count, 0);
    return listed.length === 0 ? [] : h("section", "finding", h("h3", {}, title),
      h("ul", {}, listed.map((finding) => h("li", {},
        h("span", {}, finding.text, " ", finding.user !== undefined && !finding.text.includes(finding.user) && renderTag(finding.user),
          finding.count > 1 && renderTag(`${formatNumber(finding.count)} times`), finding.imported && renderTag("imported")),
        action(finding)))),
      more > 0 && h("p", "minor", `And ${formatCount(more, "later one")}.`));
  });
  return groups.length > 0 ? groups : [h("p", "all-clear", "No findings.")];
}

/**
 * Lists the skipped checks and ignored records.
 * @param {Coverage} coverage
 */
export const renderNotes = ({ report }) => h("ul", "notes", report.notes.map((note) => h("li", {}, note)));

/** @param {Finding} finding */
export function renderSessionLink(finding) {
  const ref = finding.records[0];
  if (!finding.session) return h("span", "minor", formatTimestamp(finding.time));
  return h("a", { href: formatLink("session", { id: finding.session, owner: finding.owner, at: ref && `${ref.chain}#${ref.seq}` }) }, formatTimestamp(finding.time));
}
