export { AppProcess, entryPointFor, withWebhookPort } from './app';
export type { Grant } from './chart/grants';
export { Installation } from './chart/installation';
export { renderChart } from './chart/render';
export { startControlPlane, type ControlPlane } from './control-plane/control-plane';
export { isSandboxKubeconfig, writeKubeconfig } from './control-plane/kubeconfig';
export { BELAY_NAMESPACE, createNamespace, makeTenant } from './install';
export { startNats, type Nats } from './nats';
export { Child } from './process/child';
export { LOOPBACK, onFreePort } from './process/ports';
export { privateHome, startSandbox, type Sandbox, type SandboxOptions } from './sandbox';
export {
  OUTCOME_ANNOTATION,
  startWorkloads,
  type Workload,
  type WorkloadOutcome,
  type Workloads,
} from './workloads/workloads';
