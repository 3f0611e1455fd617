export { APPS_DIR, runCli } from './bundles';
export { packageChart, testChart, type PackagedChart } from './charts';
export type { Cluster, HelmVersion, Manifest } from './cluster';
export { eventually } from './eventually';
export type { Replica, ReplicaOptions } from './replica';
export { useWorld, type World } from './world';
export { TestRelease } from './releases';
