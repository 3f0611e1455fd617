import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleOf, ensurePrograms } from '@belay/programs';
import { createNamespace, makeTenant, privateHome, startSandbox, type Sandbox } from '@belay/sandbox';
import { execa } from 'execa';
import { WorkloadRules } from './harness';
import { say, show } from './narrator';

export const NAMESPACE = 'shop';
/** The ServiceAccount that Releases name. Pods run as `default`, which has no permissions. */
export const ACCOUNT = 'belay';
export const CHART = 'web-0.1.0.tgz';

const APPS_DIR = fileURLToPath(new URL('../../../dist/apps', import.meta.url));

/** A command line as a person would type it, such as `kubectl get releases`. Words are split at spaces. */
type RunCommand = (command: string, input?: object) => Promise<string>;

export interface Demo {
  sandbox: Sandbox;
  workloads: WorkloadRules;
  /** Where the commands run. */
  home: string;
  /** Shows the command and what it prints. */
  run: RunCommand;
  quietly: RunCommand;
}

export async function startDemo(dir: string, signal: AbortSignal): Promise<Demo> {
  const programs = await ensurePrograms(['kubectl', 'helm'], { signal });
  // A short lease, so that nobody has to watch the default 30 seconds pass after a crash.
  const settings = { BELAY_LEASE: '5s' };
  const sandbox = await startSandbox({
    dir: join(dir, 'cluster'),
    appsDir: APPS_DIR,
    settings,
    onProgress: say,
    signal,
  });
  const env = { ...privateHome(join(dir, 'home')), KUBECONFIG: sandbox.plane.kubeconfig, BELAY_HELM: programs.helm };
  const argv: Record<string, string[]> = {
    kubectl: [programs.kubectl],
    helm: [programs.helm],
    belay: [process.execPath, bundleOf(APPS_DIR, 'cli')],
  };

  const quietly: RunCommand = async (command, input) => {
    const [name = '', ...words] = command.split(' ');
    const [file = name, ...args] = [...(argv[name] ?? [name]), ...words, `--namespace=${NAMESPACE}`];
    const options = { cwd: env.HOME, env, extendEnv: false, all: true, cancelSignal: signal } as const;
    const result = await execa(file, args, { ...options, input: input ? JSON.stringify(input) : '', reject: false });
    // A diff that finds something to do has worked.
    const hasFoundChanges = command.startsWith('belay diff') && result.exitCode === 3;
    if (result instanceof Error && !hasFoundChanges) throw result;
    return result.all;
  };
  const run: RunCommand = async (command, input) => {
    const output = await quietly(command, input);
    show(command, output);
    return output;
  };

  try {
    await createNamespace(sandbox.client, NAMESPACE);
    await makeTenant(sandbox.client, NAMESPACE, ACCOUNT);
  } catch (error) {
    await sandbox.stop();
    throw error;
  }
  return { sandbox, workloads: new WorkloadRules(sandbox.workloads), home: env.HOME, run, quietly };
}

/** Steps run in order, each on what the one before has left. */
export interface DemoStep {
  title: string;
  run(demo: Demo): Promise<void>;
}
