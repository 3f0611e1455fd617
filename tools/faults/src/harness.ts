// The fault runs use the end-to-end tests' harness, which is no library.
/* eslint-disable @nx/enforce-module-boundaries */
export * from '../../e2e/src/harness';
export { markUninstalling, withConfigMaps } from '../../e2e/src/flux/stuck';
export { kubeConfigIn } from '../../e2e/src/ownership/claims';
export { claim } from '../../e2e/src/releases/scene';
export { addCluster, CANARY, CANARY_STAGE, PROD, TestSet } from '../../e2e/src/fleet/sets';
export { startReceiver, type TestReceiver } from '../../e2e/src/notifications/receiver';
export { TestNotification } from '../../e2e/src/notifications/scene';
