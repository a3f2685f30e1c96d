import js from '@eslint/js';
import globals from 'globals';

const page = 'src/console/page/*.js';

export default [
  js.configs.recommended,
  { ignores: [page], languageOptions: { globals: globals.nodeBuiltin } },
  { files: [page], languageOptions: { globals: globals.browser } },
];
