// These parts of the end-to-end tests' harness, which is no library, run without vitest.
/* eslint-disable @nx/enforce-module-boundaries */
export { packageChart } from '../../e2e/src/harness/charts';
export { eventually } from '../../e2e/src/harness/eventually';
export { simulateStatus } from '../../e2e/src/harness/simulated-status';
export { WorkloadRules } from '../../e2e/src/harness/workload-rules';
export { HelmCharts, HelmRepositories, installFluxCrds } from '../../e2e/src/harness/flux/crds';
export { REAL_FLUX } from '../../e2e/src/harness/flux/real';
export { startChartRepository } from '../../e2e/src/harness/repository';
