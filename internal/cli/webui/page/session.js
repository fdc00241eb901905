// One session: who acted, the findings, and the timeline with the selected record.
import { fetchResult, OwnerError, streamResults } from "./api.js";
import { h, loadInto, renderCard, renderError, setChildren } from "./dom.js";
import { renderFindings, renderNotes } from "./findings.js";
import { formatCount, formatDuration, formatNumber, formatTimestamp } from "./format.js";
import { Overview } from "./overview.js";
import { createRecordPanel } from "./record.js";
import { createSignalSource, formatLink, replaceRoute } from "./route.js";
import { formatRefKey, isNotable, Outline } from "./outline.js";
import { renderSessions, renderSessionTags } from "./sessions.js";
import { Timeline } from "./timeline.js";
import { renderChains } from "./who.js";

/** @import { Session, Step } from "./types.js" */

/** @type {import("./route.js").View} */
export function renderSessionView(params, signal) {
  const id = params.get("id") ?? "";
  const owner = params.get("owner");
  const all = params.get("all");
  const outline = new Outline();
  const panel = createRecordPanel(signal);
  const timeline = new Timeline(outline, (row) => panel.show(row.step, row.step));
  const overview = new Overview(outline, (row) => timeline.selectRow(row));
  timeline.onView = (first, last) => overview.markViewport(first, last);

  const head = h("div", "stack", h("p", "empty", "Reading the store…"));
  const findingsPanel = h("div", "findings");
  const errorPanel = h("div", {});
  const status = h("span", { class: "minor", role: "status", id: "steps", "aria-busy": "true" });
  const text = h("input", { type: "search", "aria-label": "Find in this session", placeholder: "Find a name, or a redacted value" });
  text.value = params.get("find") ?? "";
  const only = h("input", { type: "checkbox", change: () => applyFilter() });
  const expandAllInput = h("input", { type: "checkbox", checked: Boolean(all), change: () => {
    location.hash = formatLink("session", { id, owner, find: text.value, all: expandAllInput.checked ? "1" : "" });
  } });

  let complete = false;
  function refresh() {
    timeline.draw();
    overview.draw();
    const steps = formatCount(outline.rows.length, "step");
    setChildren(status, complete ? (outline.predicate ? `${formatNumber(outline.matches)} of ${steps}` : steps) : `${steps} so far…`);
  }

  const nextSignal = createSignalSource(signal);
  async function applyFilter() {
    const find = text.value.trim();
    const requestSignal = nextSignal();
    replaceRoute("session", { id, owner, find, all });
    timeline.element.ariaBusy = "true";
    const serverMatches = find ? await fetchResult("matches", { session: id, owner, value: find }, requestSignal).catch((error) => {
      if (!requestSignal.aborted) setChildren(errorPanel, renderError(error));
      return undefined;
    }) : undefined;
    if (requestSignal.aborted) return;
    if (serverMatches?.incomplete) setChildren(errorPanel, renderError(new Error(serverMatches.incomplete)));
    timeline.element.ariaBusy = null;
    outline.applyFilter(createPredicate(find, serverMatches, only.checked));
    refresh();
    timeline.selectRow(outline.predicate ? outline.visibleRows.find((row) => row.matches) : timeline.selectedRow);
  }

  /** @param {import("./types.js").Ref | undefined} ref */
  function revealRecord(ref) {
    const row = ref && outline.find(formatRefKey(ref));
    if (row && !outline.visibleRows.includes(row)) {
      [text.value, only.checked] = ["", false];
      outline.revealRow(row);
      refresh();
    }
    if (row) timeline.selectRow(row);
    else if (ref) panel.show(ref);
    timeline.element.focus();
  }

  async function loadTimeline() {
    let frame = 0;
    /** @type {Session | undefined} */
    let session;
    await streamResults("timeline", { session: id, owner, all }, signal, (item) => {
      if (session) outline.add(/** @type {Step} */ (item));
      else setChildren(head, renderHeading((session = /** @type {Session} */ (item)), findingsPanel, (name) => { text.value = name; applyFilter(); }));
      frame ||= window.setTimeout(() => { frame = 0; refresh(); }, 200);
    }).catch((error) => setChildren(session ? errorPanel : head, error instanceof OwnerError ? renderChoices(error, text.value) : renderError(error)));
    status.ariaBusy = null;
    if (signal.aborted) return;
    if (!session) {
      workbench.remove();
      return;
    }
    complete = true;
    refresh();
    if (text.value) applyFilter();
    else if (!timeline.selectedRow) timeline.selectRow(outline.find(params.get("at") ?? "") ?? outline.visibleRows[0]);
    loadInto(findingsPanel, signal, async () => {
      const coverage = await fetchResult("coverage", { session: id, owner }, signal);
      outline.flag(coverage.report.findings.flatMap((finding) => finding.records.map(formatRefKey)));
      refresh();
      return [
        ...renderFindings(coverage, ({ records }) => records.length > 0 && h("button", { type: "button", click: () => revealRecord(records[0]) }, "Show")),
        renderNotes(coverage),
      ];
    });
  }

  const workbench = h("div", "workbench",
    h("section", { class: "card flush timeline", "aria-label": "Timeline" },
      h("form", { class: "controls", role: "search", submit: (event) => { event.preventDefault(); applyFilter(); } },
        text, h("label", { title: "Denials, failures, elevations and findings" }, only, "Notable only"),
        h("label", { title: "Also each file read, and the agent's housekeeping" }, expandAllInput, "Every step"), status),
      overview.element, timeline.header, timeline.element),
    panel.element);
  loadTimeline();
  return [head, errorPanel, workbench];
}

/**
 * @param {OwnerError} error
 * @param {string} find
 */
function renderChoices(error, find) {
  return [
    h("header", "title", h("h1", {}, "Choose a session"), h("p", {}, "A session belongs to one user. These have the same id.")),
    renderSessions(error.choices, find),
  ];
}

/**
 * @param {string} find
 * @param {import("./types.js").Matches | undefined} serverMatches The records that contain find, as plaintext or as a digest.
 * @param {boolean} onlyNotable
 * @returns {Outline["predicate"]}
 */
function createPredicate(find, serverMatches, onlyNotable) {
  if (!find && !onlyNotable) return undefined;
  const [records, calls] = [new Set(serverMatches?.records), new Set(serverMatches?.calls)];
  const lower = find.toLowerCase();
  return (row) => (!onlyNotable || isNotable(row)) && (records.has(formatRefKey(row.step)) ||
    (row.step.kind === "agent" && calls.has(row.step.call_id ?? "")) ||
    [row.step.label, row.step.subject, row.step.detail].some((text) => text?.toLowerCase().includes(lower)));
}

/**
 * @param {Session} session
 * @param {HTMLElement} findingsPanel
 * @param {(text: string) => void} find
 */
function renderHeading(session, findingsPanel, find) {
  const tools = session.tools.slice(0, 5).map(({ name, calls }) =>
    h("button", { type: "button", class: "clipped", click: () => find(name) }, name, h("span", "minor", ` × ${formatNumber(calls)}`)));
  const environment = [session.agent, session.host && `on ${session.host}`, session.cwd && `in ${session.cwd}`].filter(Boolean).join(" ");
  const details = [environment, formatTimestamp(session.start), formatDuration(session.start, session.end), formatCount(session.calls, "tool call"), formatCount(session.records, "record")];
  if (session.imported) details.push("imported records without a timestamp show the import time");
  return [
    h("header", "title", h("h1", {}, "Session ", h("span", "mono", session.id)), h("p", {}, details.filter(Boolean).join(" · ")),
      h("div", "tags", renderSessionTags(session))),
    h("div", "summary",
      renderCard("Who acted", renderChains(session.identities), tools.length > 0 && h("div", "tags tools", h("span", "minor", "Most called"), tools)),
      renderCard("Findings", findingsPanel)),
  ];
}
