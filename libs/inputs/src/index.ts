export { ChartSources } from './chart-sources';
export { describeFetch, SLOW_FETCH } from './charts';
export { chartUnavailable, type Desired, type Inputs } from './desired';
export { describeCondition } from './flux-source';
export { chartLabels, hasSecretPaths, optionalValuesLabels, optionalValuesOf, secretValuesLabels } from './labels';
export { postRenderingOf } from './post-rendering';
export {
  chartReference,
  describeReference,
  liveReader,
  REFERENCE_KINDS,
  referencesOf,
  versionOf,
  type InputReader,
  type Reference,
} from './reference';
export { InputResolver } from './resolver';
export { inputTasks } from './tasks';
