// `make lint` installs these two outside the repository, and links them as node_modules.
const js = require("@eslint/js");
const globals = require("globals");

const page = "internal/cli/webui/page/**";

module.exports = [
  { ignores: ["bin/", "dist/"] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
    },
  },
  { ignores: [page], languageOptions: { globals: globals.node } },
  {
    files: [`${page}/*.js`],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"].map(
        (property) => ({ property, message: "Recorded text must stay text: use h() or fill()." }))],
    },
  },
];
