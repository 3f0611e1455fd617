import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

/** Each library imports only from the lines below its own. Apps and tools import any library, and no app. */
const LAYERS = [
  ['sandbox'],
  ['runtime'],
  ['engine'],
  ['inputs', 'rollout'],
  ['releases', 'controller'],
  ['helm', 'events', 'flux'],
  ['api', 'charts', 'programs'],
  ['k8s', 'values'],
].map((names) => names.map((name) => `lib:${name}`));

const depConstraints = [
  { sourceTag: '*', onlyDependOnLibsWithTags: ['lib'] },
  ...LAYERS.flatMap((layer, index) =>
    layer.map((sourceTag) => ({ sourceTag, onlyDependOnLibsWithTags: LAYERS.slice(index + 1).flat() })),
  ),
];

export default defineConfig(
  { ignores: ['dist', '.nx', '.cache', 'coverage'] },
  js.configs.recommended,
  ts.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { project: './tsconfig.json', tsconfigRootDir: import.meta.dirname } },
    plugins: { '@nx': nx },
    rules: {
      '@nx/enforce-module-boundaries': ['error', { depConstraints }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      eqeqeq: 'error',
      'no-restricted-syntax': [
        'error',
        {
          selector: "ImportDeclaration[source.value='zod'] > ImportSpecifier[imported.name='z']",
          message: "Write `import * as z from 'zod'`, or all its locales are bundled.",
        },
        {
          selector: "CallExpression[callee.name='eventually'] MemberExpression[property.name=/^(rejects|resolves)$/]",
          message:
            'A retried `rejects` or `resolves` can fail a concurrent test. Use `untilRefused`, or await the value.',
        },
      ],
      // The type checker knows Node's globals; this rule does not.
      'no-undef': 'off',
    },
  },
  {
    files: ['**/*.ts'],
    ignores: ['**/*.test.ts'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    files: ['apps/**'],
    ignores: ['apps/cli/src/commands/dev.ts', 'apps/cli/src/dev/**'],
    rules: {
      'no-restricted-imports': ['error', { name: '@belay/sandbox', message: 'Only `belay dev` uses the sandbox.' }],
    },
  },
  {
    files: ['**/*.test.ts', '*.config.*'],
    extends: [ts.configs.disableTypeChecked],
    rules: { '@typescript-eslint/no-explicit-any': 'off' },
  },
);
