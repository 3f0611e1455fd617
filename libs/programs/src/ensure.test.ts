import { existsSync, mkdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { FakeMachine } from './fake-machine';
import { searchPath } from './host';
import { readSettings } from './settings';

const ETCD = 'echo "etcd Version: 3.4.16"';
const eventually = (check: () => void) => vi.waitFor(check, { timeout: 30_000 });

describe('on PATH', () => {
  test.each([
    ['etcd', 'etcd', 'etcd Version: 3.5.21'],
    ['kube-apiserver', 'kube-apiserver', 'Kubernetes v1.34.0'],
    ['kubectl', 'kubectl', 'Client Version: v1.33.4-eks-1\nKustomize Version: v5.6.0'],
    ['helm', 'helm', 'v3.17.1+g980d8ac'],
    ['helm', 'helm', 'v4.2.0+conda-forge+g3e5ed4b'],
    ['helm3', 'helm3', 'v3.19.0+g3d8990f'],
    ['nats-server', 'nats-server', 'nats-server: v2.11.1'],
    ['registry', 'docker-registry', '/usr/bin/docker-registry github.com/docker/distribution 2.8.2+ds1'],
    ['registry', 'registry', 'registry github.com/distribution/distribution/v3 v3.0.0'],
    ['flux', 'flux', 'flux version 2.8.3'],
    ['alertmanager', 'prometheus-alertmanager', 'alertmanager, version 0.25.0 (branch: debian/sid)'],
    ['promtool', 'promtool', 'promtool, version 2.42.0+ds (branch: debian/sid)'],
  ] as const)('%s is taken from a command %s that says %j', async (program, command, answer) => {
    const machine = new FakeMachine();
    const path = machine.script(`bin/${command}`, `echo '${answer}'`);
    expect(await machine.ensure([program])).toEqual({ [program]: path });
    expect(machine.progress).toEqual([]);
  });

  test.each([
    ['is too old', 'echo "Client Version: v1.20.2"', 'it is version 1.20.2, not >=1.33 <1.36'],
    ['is too new', 'echo "Client Version: v1.36.0"', 'it is version 1.36.0'],
    ['is another program', 'echo hello 1.34.3', 'it does not answer like kubectl'],
    ['does not run', 'echo "Client Version: v1.34.3"; echo "no libc" >&2; exit 1', 'no libc'],
  ])('a kubectl that %s is passed over, and the error says why', async (_, body, cause) => {
    const machine = new FakeMachine();
    machine.script('bin/kubectl', body);
    await expect(machine.ensure(['kubectl'])).rejects.toThrow(cause);

    const later = machine.script('later/kubectl', 'echo "Client Version: v1.34.3"');
    machine.env.PATH += `:${machine.root}/later`;
    expect(await machine.ensure(['kubectl'])).toEqual({ kubectl: later });
  });

  test('a kubectl dispatcher is not even run', async () => {
    const machine = new FakeMachine();
    for (const name of ['kubectl', 'kubectl.1.34']) machine.script(`bin/${name}`, 'echo "Client Version: v1.34.3"');
    await expect(machine.ensure(['kubectl'])).rejects.toThrow('it is a dispatcher');
    expect(machine.calls()).toEqual([]);
  });

  test("a candidate is never shown the user's kubeconfig", async () => {
    const machine = new FakeMachine();
    machine.env.KUBECONFIG = join(machine.root, 'production');
    const path = machine.script('bin/helm', '[ "$KUBECONFIG" = /dev/null ] && echo v4.2.0');
    expect(await machine.ensure(['helm'])).toEqual({ helm: path });
  });

  test("with no PATH, this process's own is not searched", async () => {
    expect(await searchPath(['sh'], { env: {}, signal: undefined })).toEqual([]);
  });

  test('a relative entry is ignored', async () => {
    const machine = new FakeMachine();
    machine.script('bin/etcd', ETCD);
    machine.env.PATH = relative('.', machine.env.PATH!);
    await expect(machine.ensure(['etcd'])).rejects.toThrow('PATH: not there');
  });

  test('Helm 3 does not stand in for Helm 4', async () => {
    const machine = new FakeMachine();
    const helm3 = machine.script('bin/helm', 'echo v3.19.0');
    machine.script('package/helm', 'echo v4.2.0');
    machine.conda();
    expect(await machine.ensure(['helm3', 'helm4'])).toEqual({ helm3, helm4: join(machine.cache, 'helm-4.2.0/helm') });
  });
});

describe('the cache', () => {
  /** An install of etcd stays half done until `finish`. */
  function slowMachine() {
    const machine = new FakeMachine();
    machine.script('package/etcd', ETCD);
    machine.conda('micromamba', 'until [ -e "$ROOT/go" ] || [ ! -d "$ROOT" ]; do sleep 0.05; done');
    const started = () => eventually(() => expect(machine.calls('create')).toHaveLength(1));
    return { machine, started, finish: () => writeFileSync(join(machine.root, 'go'), '') };
  }

  test('a cached program is returned without running anything', async () => {
    const { machine, finish } = slowMachine();
    finish();
    const first = await machine.ensure(['etcd']);
    const calls = machine.calls();
    expect(await machine.ensure(['etcd'])).toEqual(first);
    expect(machine.calls()).toEqual(calls);
  });

  test('an emptied program is installed again', async () => {
    const { machine, finish } = slowMachine();
    finish();
    writeFileSync((await machine.ensure(['etcd'])).etcd, '');
    await machine.ensure(['etcd']);
    expect(machine.calls('create')).toHaveLength(2);
  });

  test('a second caller waits for the first, and installs nothing', async () => {
    const { machine, started, finish } = slowMachine();
    const first = machine.ensure(['etcd']);
    await started();
    const second = machine.ensure(['etcd']);
    await eventually(() => expect(machine.progress).toContain(`Waiting for another install into ${machine.cache}`));
    finish();
    expect(await second).toEqual(await first);
    expect(machine.calls('create')).toHaveLength(1);
  });

  test('a slow install keeps its lock fresh', async () => {
    const { machine, started, finish } = slowMachine();
    const install = machine.ensure(['etcd']);
    await started();
    const lock = join(machine.cache, '.lock');
    const taken = statSync(lock).mtimeMs;
    await eventually(() => expect(statSync(lock).mtimeMs).toBeGreaterThan(taken));
    finish();
    await install;
  });

  test('an aborted install leaves nothing, and tries no other route', async () => {
    const { machine, started } = slowMachine();
    const abort = new AbortController();
    const install = machine.ensure(['etcd'], abort.signal);
    await started();
    abort.abort(new Error('interrupted'));
    await expect(install).rejects.toThrow(/^interrupted$/);
    expect(machine.cached()).toEqual([]);
    expect(machine.progress).toEqual(['Installing etcd from conda-forge']);
  });

  test.each([
    ['long ago', 0],
    ['before the clock was set back', Date.now() / 1000 + 86_400],
  ])('what a killed install left %s is cleared, but not the folder of one that is alive', async (_when, time) => {
    const { machine, finish } = slowMachine();
    finish();
    for (const name of ['.lock', '.scratch-killed/.lock', '.scratch-killed/half', '.scratch-alive/.lock']) {
      mkdirSync(join(machine.cache, name), { recursive: true });
      if (!name.includes('alive')) utimesSync(join(machine.cache, name), time, time);
    }
    expect(existsSync((await machine.ensure(['etcd'])).etcd)).toBe(true);
    expect(machine.cached()).toEqual(['.scratch-alive', 'etcd-3.4.16']);
  });

  test('a cache that cannot be made names the setting to change', async () => {
    const machine = new FakeMachine();
    writeFileSync(machine.env.BELAY_CACHE_DIR!, 'a file');
    await expect(machine.ensure(['etcd'])).rejects.toThrow(/Cannot install programs into .*Set BELAY_CACHE_DIR/);
  });

  test.each([
    [{ HOME: '/home/ada' }, '/home/ada/.cache/belay'],
    [{ HOME: '/home/ada', XDG_CACHE_HOME: '/xdg' }, '/xdg/belay'],
    [{ HOME: '/home/ada', XDG_CACHE_HOME: 'relative', BELAY_CACHE_DIR: '' }, '/home/ada/.cache/belay'],
    [{ XDG_CACHE_HOME: '/xdg', BELAY_CACHE_DIR: '/mine' }, '/mine'],
  ])('with %j it is under %s', (env, root) => {
    expect(readSettings(env).cache).toBe(`${root}/programs/${process.platform}-${process.arch}`);
  });
});

describe('when nothing works', () => {
  test('the error says what was tried and what to install, for every missing program', async () => {
    await expect(new FakeMachine().ensure(['etcd', 'registry'])).rejects.toMatchObject({
      message: `Cannot find or install etcd 3.4.16.
  - PATH: not there
  - conda-forge: none of micromamba, mamba and conda is on PATH
  - apt: apt-get is not on PATH
Put version >=3.4.16 <4 on PATH as etcd. You can get it from:
  - conda-forge's package etcd=3.4.16
  - Debian's package etcd-server, as /usr/bin/etcd
  - https://github.com/etcd-io/etcd/releases

Cannot find or install registry 2.8.2.
  - PATH: not there
  - apt: apt-get is not on PATH
Put version >=2.7 <4 on PATH as registry or docker-registry. You can get it from:
  - Debian's package docker-registry, as /usr/bin/docker-registry
  - https://github.com/distribution/distribution/releases`,
    });
  });

  test('BELAY_INSTALL_FROM=none installs nothing', async () => {
    const machine = new FakeMachine();
    machine.conda();
    machine.env.BELAY_INSTALL_FROM = 'none';
    await expect(machine.ensure(['etcd'])).rejects.toThrow('Cannot find or install etcd');
    expect(machine.calls()).toEqual([]);
  });

  test.each([
    [
      { BELAY_INSTALL_FROM: 'conda,brew' },
      'BELAY_INSTALL_FROM must be "none" or a comma-separated list of conda, apt, releases.',
    ],
    [{ BELAY_RELEASE_MIRROR: 'mirror' }, 'BELAY_RELEASE_MIRROR must be an http or https URL without credentials.'],
    [
      { BELAY_RELEASE_MIRROR: 'http://ada:secret@127.0.0.1' },
      'BELAY_RELEASE_MIRROR must be an http or https URL without credentials.',
    ],
  ])('%j is refused', (env, message) => {
    expect(() => readSettings(env)).toThrow(new Error(message));
  });
});
