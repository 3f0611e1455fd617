export { ChartSources } from './chart-sources';
export { chartUnavailable, type Desired, type Inputs } from './desired';
export { chartLabels, optionalValuesLabels, optionalValuesOf } from './labels';
export { liveReader, REFERENCE_KINDS, type InputReader } from './reader';
export { chartReference, describeReference, referencesOf, versionOf, type Reference } from './reference';
export { InputResolver } from './resolver';
