import { integrityAlert } from "./api.js";
import { renderCoverageView } from "./coverage.js";
import { getElement, h, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { renderIntegrityView, requestVerification, reverifyOnce } from "./integrity.js";
import { createSignalSource, parseRoute } from "./route.js";
import { renderSessionView } from "./session.js";
import { renderSessionsView } from "./sessions.js";

/** @type {Map<string, {tab: string, view: import("./route.js").View}>} */
const routes = new Map([
  ["session", { tab: "Sessions", view: renderSessionView }],
  ["coverage", { tab: "Coverage", view: renderCoverageView }],
  ["integrity", { tab: "Integrity", view: renderIntegrityView }],
]);
const nextSignal = createSignalSource();

function show() {
  const { view: name, params } = parseRoute();
  const { tab, view } = routes.get(name) ?? { tab: "Sessions", view: renderSessionsView };
  for (const a of document.querySelectorAll("nav a")) a.ariaCurrent = a.textContent === tab ? "page" : null;
  document.title = `${tab} · agentaudit`;
  setChildren(getElement("alarm"));
  setChildren(getElement("main"), view(params, nextSignal()));
  getElement("main").focus({ preventScroll: true });
  scrollTo(0, 0);
}

integrityAlert.show = (bad, problems) => {
  setChildren(getElement("alarm"), h("div", "notice bad",
    h("strong", {}, `The evidence has ${formatCount(bad, "problem")}, so records may be missing here. `),
    h("a", { href: "#integrity" }, "See the verification result"),
    h("ul", {}, problems.slice(0, 3).map((problem) => h("li", {}, problem)))));
  reverifyOnce();
};

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
getElement("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
addEventListener("hashchange", show);
requestVerification(false);
show();
