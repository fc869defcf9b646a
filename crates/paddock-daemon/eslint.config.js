import js from "@eslint/js";
import globals from "globals";

// Text from an agent must never become markup.
const sinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc", "write"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 120, ignoreStrings: true, ignoreTemplateLiterals: true }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-restricted-properties": ["error", ...sinks.map((property) => ({ property }))],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
