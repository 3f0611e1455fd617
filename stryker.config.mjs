// The scope of `npm run mutate`; see docs/mutation.md.

const DECISIONS = 'apps/*/src/**/{decide,deletion,holds,protection,transition,remediation,triage,waiting-mark}';
const RULES = [
  'apps/plunger/src/flux/rules/{deletion,finalizer,repair}',
  'libs/controller/src/replicas/rules/{lease,observation,tenure}',
  'libs/flux/src/rules/{deletion,repair,sharing,suspension}',
  'libs/helm/src/repair/rules/{diagnose,liveness}',
  'libs/k8s/src/rules/carry-over',
  'libs/releases/src/{attempts,eligibility,line,lock,stamp,tenancy,flux/contest}',
];

/** @type {import('@stryker-mutator/api/core').PartialStrykerOptions} */
export default {
  mutate: [DECISIONS, ...RULES].map((name) => `${name}.ts`),
  // NAME.test.ts and NAME.TOPIC.test.ts
  testFiles: [DECISIONS, ...RULES].map((name) => `${name}{,.*}.test.ts`),
  testRunner: 'in-process',
  plugins: ['./tools/mutate/runner.mjs'],
  ignorePatterns: ['/*', '!/apps', '!/libs', '!/tools', '!/package.json', '!/tsconfig.base.json'],
  disableTypeChecks: false,
  timeoutMS: 30_000,
  reporters: ['progress-append-only', 'html'],
  cleanTempDir: 'always',
  tempDirName: '.cache/mutate/sandbox',
  htmlReporter: { fileName: '.cache/mutate/report.html' },
};
