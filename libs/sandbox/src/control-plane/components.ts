import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../process/child';
import { freePort, LOOPBACK, onFreePort } from '../process/ports';
import { probe } from '../process/probe';
import type { ApiCredentials } from './kubeconfig';

/** Rarer garbage collection saves CPU, which is scarcer than memory on a machine that runs several control planes. */
const RARE_COLLECTIONS = { GOGC: '400', GOMEMLIMIT: '1GiB' };

/** What each component is started with: its program, and the control plane's directory. */
interface ComponentOptions {
  command: string;
  dir: string;
  signal?: AbortSignal;
}

export function filesIn(dir: string): Record<'certFile' | 'keyFile' | 'tokens' | 'signingKey' | 'kubeconfig', string> {
  return {
    certFile: join(dir, 'certs', 'apiserver.crt'),
    keyFile: join(dir, 'certs', 'apiserver.key'),
    tokens: join(dir, 'tokens.csv'),
    signingKey: join(dir, 'service-accounts.key'),
    kubeconfig: join(dir, 'kubeconfig'),
  };
}

function launch(name: string, { command, dir }: ComponentOptions, args: string[], env?: Record<string, string>): Child {
  const tuning = { ...RARE_COLLECTIONS, GOMAXPROCS: process.env.GOMAXPROCS };
  return new Child({ name, command, args, env: { ...tuning, ...env }, logFile: join(dir, `${name}.log`) });
}

export function startEtcd(options: ComponentOptions): Promise<{ child: Child; url: string }> {
  return onFreePort(async (port) => {
    const url = `http://${LOOPBACK}:${port}`;
    const peer = `http://${LOOPBACK}:${await freePort()}`;
    const child = launch(
      'etcd',
      options,
      [
        `--data-dir=${join(options.dir, 'etcd')}`,
        `--listen-client-urls=${url}`,
        `--advertise-client-urls=${url}`,
        `--listen-peer-urls=${peer}`,
        `--initial-advertise-peer-urls=${peer}`,
        `--initial-cluster=default=${peer}`,
        '--unsafe-no-fsync',
        // A single member still waits for an election before it serves. A faster heartbeat would cost CPU at rest.
        '--heartbeat-interval=100',
        '--election-timeout=500',
      ],
      // etcd 3.4 refuses to run on arm64 without being told to.
      process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {},
    );
    // Readiness is read from etcd's own log, because an answer on the port could come from another sandbox's etcd.
    await child.waitUntil(() => child.output().includes('ready to serve client requests'), options.signal);
    return { child, url };
  });
}

export async function startApiServer(
  options: ComponentOptions & { port: number; etcd: string; token: string; flags: readonly string[] },
): Promise<Child> {
  const { dir, port, token } = options;
  const files = filesIn(dir);
  const child = launch('kube-apiserver', options, [
    `--etcd-servers=${options.etcd}`,
    `--cert-dir=${join(dir, 'certs')}`,
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    `--secure-port=${port}`,
    '--endpoint-reconciler-type=none',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${files.signingKey}`,
    `--service-account-signing-key-file=${files.signingKey}`,
    `--token-auth-file=${files.tokens}`,
    '--authorization-mode=RBAC',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--allow-privileged',
    '--enable-priority-and-fairness=false',
    ...options.flags,
  ]);
  const answers = async (): Promise<string | false | undefined> =>
    existsSync(files.certFile) &&
    probe(`https://${LOOPBACK}:${port}/readyz`, { ca: readFileSync(files.certFile, 'utf8'), token });
  await child.waitUntil(answers, options.signal);
  return child;
}

export async function startControllerManager(options: ComponentOptions & { access: ApiCredentials }): Promise<Child> {
  const child = launch('kube-controller-manager', options, [
    `--kubeconfig=${filesIn(options.dir).kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
    '--use-service-account-credentials',
    '--controllers=garbagecollector,namespace,serviceaccount,clusterrole-aggregation,pvc-protection,pv-protection',
    '--kube-api-qps=500',
    '--kube-api-burst=1000',
  ]);
  const get = (path: string): Promise<string | undefined> => probe(options.access.server + path, options.access);
  const works = async (): Promise<boolean | undefined> => {
    if (!(await get('/api/v1/namespaces/default/serviceaccounts/default'))) return false;
    // `admin` is filled in steps, from `edit`, which is filled from `view`; only `view` brings the last rule.
    const admin = await get('/apis/rbac.authorization.k8s.io/v1/clusterroles/admin');
    return admin?.includes('"secrets"') && admin.includes('"rolebindings"') && admin.includes('"pods/log"');
  };
  await child.waitUntil(works, options.signal);
  return child;
}
