export { ALL_PROGRAMS, ensurePrograms, recipesFor, type Program } from './programs';
export {
  App,
  APP_NAMES,
  bundleOf,
  deploymentOf,
  entryPointFor,
  startApp,
  withWebhookPort,
  type AppName,
  type LogLine,
} from './app';
export { covers, type Grant } from './chart/grants';
export { Installation, type Launch } from './chart/installation';
export { renderChart } from './chart/render';
export type { AuditedRequest, AuditedWrite } from './control-plane/audit';
export { startControlPlane, type ControlPlane } from './control-plane/control-plane';
export { isSandboxKubeconfig, writeKubeconfig } from './control-plane/kubeconfig';
export { matches, type Match } from './match';
export { startNats, type Nats } from './nats';
export { startProxy, type ApiProxy, type RequestMatch } from './proxy/proxy';
export type { ProxiedRequest } from './proxy/request';
export type { Rule } from './proxy/rules';
export { startRegistry, type Registry } from './registry';
export { BELAY_NAMESPACE, createNamespace, installBelay, makeTenant } from './install';
export { privateHome, startSandbox, type Sandbox } from './sandbox';
export { OUTCOME_ANNOTATION, type Hold, type Workload } from './workloads/holds';
export { startWorkloads, type Workloads } from './workloads/workloads';
export { LOOPBACK, onFreePort } from './process/ports';
export { Child } from './process/child';
export { eventually } from './eventually';
