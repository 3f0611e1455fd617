import assert from 'node:assert/strict';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';

interface InstalledCli {
  /** A folder outside the checkout to work in. */
  dir: string;
  /** The folder with the installed commands. */
  bin: string;
  programs: { kubectl: string; helm: string };
  passed: (claim: string) => void;
}

const TIMEOUT = 10 * 60_000;

const RELEASE = `apiVersion: belay.dev/v1alpha1
kind: Release
metadata: { name: web }
spec: { serviceAccountName: belay, chart: { configMapRef: { name: web-chart, key: chart.tgz } } }`;

/** Uses the installed commands by their names on PATH. Throws at the first that does not do as documented. */
export async function tryOut({ dir, bin, programs, passed }: InstalledCli): Promise<void> {
  const { HOME, XDG_CACHE_HOME, BELAY_CACHE_DIR, BELAY_INSTALL_FROM, PATH = '' } = process.env;
  const folders = [bin, dirname(programs.kubectl), dirname(programs.helm), dirname(process.execPath), PATH];
  const env = { HOME, XDG_CACHE_HOME, BELAY_CACHE_DIR, BELAY_INSTALL_FROM, PATH: folders.join(delimiter) };
  const $ = execa({
    cwd: dir,
    extendEnv: false,
    env: { ...env, KUBECONFIG: join(dir, '.belay', 'kubeconfig'), KUBECACHEDIR: join(dir, 'kube-cache') },
    timeout: TIMEOUT,
  });

  assert.equal((await $`sh -c ${'command -v belay'}`).stdout, join(bin, 'belay'));
  assert.match((await $`belay --version`).stdout, /^\d+\.\d+\.\d+/);
  assert.match((await $`kubectl belay status --help`).stdout, /^ {2}kubectl belay status -A$/m);
  assert.match((await $`kubectl __complete belay mani`).stdout, /^manifests\t/);
  passed('belay, kubectl belay and its completion are on PATH');

  const { stdout: yaml } = await $`belay manifests --image registry.example.com/belay:1`;
  assert.match(yaml, /^kind: Deployment$.*registry\.example\.com\/belay:1/ms);
  passed('manifests needs no cluster');

  const dev = $({ reject: false })`belay dev`;
  try {
    await new Promise((resolve, reject) => {
      let output = '';
      dev.stdout.on('data', (piece: Buffer) => (output += piece.toString()).includes('ready') && resolve(output));
      void dev.then(({ stderr }) => reject(new Error(`belay dev ended before it was ready:\n${stderr}`)));
    });
    await $`helm create web`;
    await $`helm package web`;
    await $`kubectl create configmap web-chart --from-file=chart.tgz=web-0.1.0.tgz`;
    await $({ input: RELEASE })`kubectl apply -f -`;
    await $`kubectl wait --for=condition=Ready release/web --timeout=5m`;
    await $`kubectl get deployment web`;
    assert.match((await $`kubectl belay status`).stdout, /^web +Deployed +1 /m);
    passed('dev deploys a Release, and kubectl belay status shows it');

    assert.match((await $`belay doctor`).stdout, /\b1 Helm release\b/);
    passed('doctor finds it healthy');

    await $({ input: yaml })`kubectl apply --dry-run=server -f -`;
    passed('the API server accepts the manifests');
  } finally {
    dev.kill('SIGINT');
    await dev;
  }
  assert.equal((await dev).exitCode, 0, 'belay dev did not stop cleanly');
  passed('Ctrl-C stops dev');
}
