import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { files: ["net/console/**"], languageOptions: { globals: globals.browser } },
  { files: ["docs/**"], languageOptions: { globals: globals.node } },
];
