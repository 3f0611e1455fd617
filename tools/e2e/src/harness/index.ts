export { APPS_DIR, CHART_DIR, runCli } from './bundles';
export { packageChart, testChart, type PackagedChart } from './charts';
export type { Cluster, HelmVersion, Manifest } from './cluster';
export { eventually } from '@belay/sandbox';
export type { Replica, ReplicaOptions } from './replica';
export { useWorld, type World } from './world';
export { TestRelease } from './releases';
export { useFlux, type Flux } from './flux/flux';
export type { TestHelmRelease } from './flux/helm-release';
