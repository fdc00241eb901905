// The delegation chain: from the user to the agent that acted.
import { h } from "./dom.js";
import { formatCount } from "./format.js";

/** @import { Identity, Who } from "./types.js" */

const ASSURANCES = new Map([
  ["token", "verified token"], ["os", "verified by the kernel"], ["gateway", "logged by the gateway"],
  ["asserted", "asserted, not verified"], ["none", "unknown"],
]);

/** @param {Who} who */
export const formatAssurance = (who) =>
  (ASSURANCES.get(who.assurance) ?? who.assurance) + (who.asserted_user ? `, asserts ${who.asserted_user}` : "");

/**
 * @param {string} role
 * @param {string} name
 * @param {string} [tone]
 */
const renderPrincipal = (role, name, tone = "") => h("li", `party ${tone}`, h("span", "role", role), h("span", { class: "clipped", title: name }, name));

/** @param {Who} who */
export function renderChain(who) {
  const actors = who.actors.toReversed().map((actor, i, all) => {
    const acting = i === all.length - 1;
    return renderPrincipal(acting ? "Actor" : "Through", actor, acting ? "acting" : "");
  });
  return h("ol", { class: "chain", "aria-label": "Delegation chain" },
    renderPrincipal("On behalf of", who.user || "unknown"), actors.length > 0 ? actors : renderPrincipal("Actor", "not named", "absent"));
}

/**
 * Renders each distinct chain once, with the enforcement points that reported it.
 * @param {Identity[]} identities
 */
export function renderChains(identities) {
  const rows = [...Map.groupBy(identities, (who) => JSON.stringify([who.user, who.actors])).values()].map((group) =>
    h("div", "identity", group[0] && renderChain(group[0]), h("ul", "observers", group.map((who) =>
      h("li", `dot ${who.kind}`, `${formatCount(who.records, `${who.kind} record`)} · ${formatAssurance(who)}`)))));
  const maxVisible = 3;
  return [...rows.slice(0, maxVisible), rows.length > maxVisible && h("details", {}, h("summary", {}, `${rows.length - maxVisible} more`), rows.slice(maxVisible))];
}
