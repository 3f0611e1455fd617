// The fault runs use the end-to-end tests' harness, which is no library.
/* eslint-disable @nx/enforce-module-boundaries */
export * from '../../e2e/src/harness';
export { markUninstalling, withConfigMaps } from '../../e2e/src/flux/stuck';
export { kubeConfigIn } from '../../e2e/src/ownership/claims';
export { claim } from '../../e2e/src/releases/scene';
