// The panel that shows one stored record.
import { fetchResult } from "./api.js";
import { h, loadInto, renderDefinitions } from "./dom.js";
import { formatTimestamp } from "./format.js";
import { createSignalSource } from "./route.js";
import { formatAssurance, renderChain } from "./who.js";

/** @import { Ref, Step, StoredRecord } from "./types.js" */

const GROUPS = new Map([
  ["decision", "Decision"], ["what", "What"], ["who", "Who"], ["where", "Where"], ["via", "How it arrived"],
  ["attributes", "Attributes"], ["", "In the chain"],
]);

/** The delay before a selected row's record is fetched, so that key repeat sends no requests. */
const DEBOUNCE_MS = 60;

/** @param {AbortSignal} signal */
export function createRecordPanel(signal) {
  const element = h("aside", { class: "card record", "aria-label": "Record", tabindex: 0 }, h("p", "empty", "Choose a step to see its record."));
  const nextSignal = createSignalSource(signal);
  /**
   * @param {Ref} ref
   * @param {Step} [step]
   */
  function show(ref, step) {
    const requestSignal = nextSignal();
    loadInto(element, requestSignal, async () => {
      await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
      return renderRecord(await fetchResult("record", { chain: ref.chain, seq: String(ref.seq), time: ref.time }, requestSignal), ref, step);
    });
  }
  return { element, show };
}

/**
 * @param {StoredRecord} record
 * @param {Ref} ref
 * @param {Step} [step]
 */
function renderRecord({ who, fields, line, decision_asserted: asserted }, ref, step) {
  const groups = Map.groupBy(fields, (field) => field.group);
  const event = groups.get("")?.find((field) => field.name === "event")?.text;
  const sections = [...new Set([...GROUPS.keys(), ...groups.keys()])].map((group) => {
    const members = groups.get(group);
    return members && h("section", {}, h("h3", {}, GROUPS.get(group) ?? group), renderDefinitions(members.map(({ name, text }) => [name, renderValue(text)])));
  });
  return [
    h("header", {}, h("h2", {}, step?.subject ?? step?.label ?? event), h("p", "minor", `${event} · ${formatTimestamp(ref.time)}`)),
    who.user && h("section", {}, renderChain(who), h("p", "minor", `Assurance: ${formatAssurance(who)}.`, step?.basis && ` Matched by ${step.basis}.`)),
    step?.count !== undefined && h("p", "minor", `The first of ${step.count} equal steps.`),
    asserted && h("p", "minor", "The decision is asserted by the sender. The collector did not make it."),
    ...sections,
    h("details", {}, h("summary", {}, "The line as stored"), h("pre", {}, line)),
  ];
}

/** @param {string} text */
function renderValue(text) {
  if (!/^hmac:[0-9a-f]{8}:[0-9a-f]{32}$/.test(text)) return text;
  return h("span", { class: "digest", title: `Stored only as a keyed digest: ${text}` }, `digest #${text.slice(14, 20)}`);
}
