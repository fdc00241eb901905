// The list of agent sessions, and the search over it.
import { fetchResult } from "./api.js";
import { h, loadInto, renderSelect, renderTable, renderTag } from "./dom.js";
import { formatCount, formatDuration, formatNumber, formatTimestamp, LANES, PERIODS } from "./format.js";
import { createSignalSource, formatLink, replaceRoute } from "./route.js";
import { formatAssurance } from "./who.js";

/** @type {[filter: string, text: string][]} */
const FIELDS = [
  ["value", "Any value"], ["user", "User"], ["actor", "Agent"], ["tool", "Tool"], ["session", "Session"],
  ["host", "Host"], ["decision", "Decision"], ["correlation", "Correlation id"],
];

/** @type {import("./route.js").View} */
export function renderSessionsView(params, signal) {
  const text = h("input", { type: "search", "aria-label": "Search", placeholder: "A ticket, file, user or tool, even if redacted" });
  text.value = params.get("q") ?? "";
  const field = renderSelect("Search in", FIELDS, params.get("in"));
  const period = renderSelect("Period", PERIODS, params.get("since"));
  const results = h("div", { id: "results" });
  const nextSignal = createSignalSource(signal);

  function search() {
    const q = text.value.trim();
    const requestSignal = nextSignal();
    replaceRoute("sessions", { q, in: q && field.value, since: period.value });
    loadInto(results, requestSignal, async () => {
      const { sessions, more, sessionless, incomplete } = await fetchResult("sessions", { [field.value]: q, since: period.value }, requestSignal);
      const sessionlessNote = q && sessionless > 0 ? ` Matching records that name no session: ${formatNumber(sessionless)}. agentaudit log lists them.` : "";
      if (sessions.length === 0) {
        if (incomplete) throw new Error(incomplete);
        const emptyMessage = q || period.value ? "No session matches. A redacted value is found only by its complete, exact text."
          : "The store contains no agent session yet. Run agentaudit install, and then use an agent.";
        return h("p", { class: "card empty", role: "status" }, sessionlessNote ? `No session matches.${sessionlessNote}` : emptyMessage);
      }
      return [
        renderSessions(sessions, field.value === "value" ? q : ""),
        h("p", { class: "foot", role: "status" }, more ? `The latest ${sessions.length} sessions. Search for older ones.` : formatCount(sessions.length, "session")),
        sessionlessNote !== "" && h("p", "foot", sessionlessNote),
        incomplete !== undefined && h("p", { class: "foot", role: "alert" }, incomplete),
      ];
    });
  }

  field.addEventListener("change", search);
  period.addEventListener("change", search);
  search();
  return [
    h("header", "title", h("h1", {}, "Agent sessions"), h("p", {}, "Who asked, which agent acted, and what it called.")),
    h("form", { class: "controls", role: "search", submit: (event) => { event.preventDefault(); search(); } },
      text, field, period, h("button", "primary", "Search")),
    results,
  ];
}

/**
 * @param {import("./types.js").Session[]} sessions
 * @param {string} find
 */
export function renderSessions(sessions, find) {
  const rows = sessions.map((session) => renderRow(session, find));
  return h("div", "card flush", renderTable(["Session", "On behalf of", "Agent", "Tool calls", "Seen by", "Notable"], rows));
}

/**
 * @param {import("./types.js").Session} session
 * @param {string} find
 */
function renderRow(session, find) {
  const who = session.identities[0];
  /** @type {(main: import("./dom.js").Child, minor: string) => HTMLElement} */
  const renderCell = (main, minor) => h("td", {}, h("div", "clipped", main), h("div", { class: "minor clipped", title: minor }, minor));
  const name = h("a", { class: "mono whole-row", href: formatLink("session", { id: session.id, owner: session.shared ? session.owner : "", find }), title: session.id }, session.id.slice(0, 18));
  return h("tr", "linked",
    renderCell(name, `${formatTimestamp(session.start)} · ${formatDuration(session.start, session.end)}`),
    renderCell(who?.user || "Unknown", who?.user ? formatAssurance(who) : ""),
    renderCell(who?.actors[0] ?? "Not named", [session.agent, session.host].filter(Boolean).join(" on ")),
    renderCell(formatNumber(session.calls), session.tools.slice(0, 3).map((tool) => tool.name).join(", ")),
    h("td", {}, h("div", "tags", LANES.map((lane) => Boolean(session.kinds[lane]) && renderTag(lane, lane)))),
    h("td", {}, h("div", "tags", renderSessionTags(session))));
}

/** @param {import("./types.js").Session} session */
export function renderSessionTags(session) {
  return [
    session.denied > 0 && renderTag(`${formatNumber(session.denied)} denied`, "bad"),
    session.denied_asserted !== undefined && renderTag(`${formatNumber(session.denied_asserted)} asserted by sender`, "warn"),
    session.elevations > 0 && renderTag(formatCount(session.elevations, "elevation"), "warn"),
    session.imported && renderTag("imported"),
    session.shared && renderTag(`shared id · ${session.owner}`, "warn"),
  ];
}
