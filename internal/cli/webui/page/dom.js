// All elements are created here, so that recorded text is never parsed as markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

/**
 * Escapes control and format characters, as the commands do.
 * @param {string} text
 */
export function escapeControls(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) =>
    found.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join(""));
}

/**
 * Replaces an element's children.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flat().flatMap((child) => (child ? [typeof child === "string" ? escapeControls(child) : child] : [])));
}

/**
 * Creates an element. A function-valued attribute is a listener for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Attributes | string} attributes A string is the class.
 * @param {(Child | Child[])[]} children
 */
export function h(name, attributes = {}, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== undefined && value !== false) element.setAttribute(key, value === true ? "" : escapeControls(String(value)));
  }
  setChildren(element, ...children);
  return element;
}

/** @param {string} id */
export function getElement(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {string} text
 * @param {string} [tone] good, warn, bad or a lane.
 */
export function renderTag(text, tone = "") {
  return h("span", `tag ${tone}`, text);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function renderCard(title, ...children) {
  return h("section", "card", h("h2", {}, title), ...children);
}

/**
 * @param {Child[]} headings
 * @param {HTMLElement[]} rows
 */
export function renderTable(headings, rows) {
  const head = h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h("div", "scrolls", h("table", {}, h("thead", {}, head), h("tbody", {}, rows)));
}

/** @param {[string, Child | Child[]][]} pairs */
export function renderDefinitions(pairs) {
  return h("dl", "facts", pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string | null} selectedValue
 */
export function renderSelect(label, options, selectedValue) {
  return h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text)));
}

/** @param {unknown} error */
export function renderError(error) {
  return h("p", { class: "notice bad", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/**
 * Sets the children of element to the result of render, or to its error.
 * @param {HTMLElement} element
 * @param {AbortSignal} signal
 * @param {() => Promise<Child | Child[]>} render
 */
export async function loadInto(element, signal, render) {
  element.ariaBusy = "true";
  if (!element.hasChildNodes()) setChildren(element, h("p", "empty", "Reading the store…"));
  const content = await render().catch(renderError);
  if (signal.aborted) return;
  setChildren(element, content);
  element.ariaBusy = null;
}
