import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FakeMachine } from '../fake-machine';

const ETCD = 'echo "etcd Version: 3.4.16"';

/** Every Debian package is the folder `deb`. */
function addApt(machine: FakeMachine, { update = 'true', download = 'touch package.deb' } = {}) {
  machine.script('bin/apt-get', `case "$*" in *' update') ${update};; *) ${download};; esac`);
  machine.script('bin/dpkg-deb', '[ "$1" = -x ] && [ -f "$2" ] && cp -R "$ROOT/deb" "$3"');
}

describe('conda-forge', () => {
  test.each(['micromamba', 'mamba', 'conda'])('%s installs the pin from that channel alone', async (manager) => {
    const machine = new FakeMachine();
    machine.script('package/etcd', ETCD);
    machine.conda(manager, 'case "$CONDA_PKGS_DIRS" in "$BELAY_CACHE_DIR"/*) ;; *) exit 1;; esac');
    const { etcd } = await machine.ensure(['etcd']);
    expect(etcd).toBe(join(machine.cache, 'etcd-3.4.16/etcd'));
    expect(machine.calls(`${manager} `)).toEqual([
      expect.stringMatching(/ create .* --override-channels --channel conda-forge etcd==3\.4\.16$/),
      expect.stringContaining(' env remove '),
    ]);
    expect(machine.progress).toEqual(['Installing etcd from conda-forge', `  3.4.16 is in ${etcd}`]);
    expect(machine.cached()).toEqual(['etcd-3.4.16']);
  });

  test('a failure is shown on one plain line, and apt is tried next', async () => {
    const machine = new FakeMachine();
    machine.conda('mamba', String.raw`printf '\033[31mnothing\nprovides\a etcd\n' >&2; exit 1`);
    machine.script('deb/usr/bin/etcd', 'echo "etcd Version: 3.4.23"');
    addApt(machine);
    const { etcd } = await machine.ensure(['etcd']);
    expect(machine.progress.slice(1)).toEqual([
      '  mamba failed: nothing provides etcd',
      'Installing etcd from apt',
      `  3.4.23 is in ${etcd}`,
    ]);
  });

  test('a program that does not run here is not cached, and does not stop the others', async () => {
    const machine = new FakeMachine();
    machine.script('package/flux', 'echo "unsupported architecture"; exit 1');
    machine.script('package/etcd', ETCD);
    machine.conda();
    await expect(machine.ensure(['flux', 'etcd'])).rejects.toThrow(
      'conda-forge: flux failed: unsupported architecture',
    );
    expect(machine.cached()).toEqual(['etcd-3.4.16']);
  });
});

describe('apt', () => {
  test('it updates lists of its own once, and only downloads', async () => {
    const machine = new FakeMachine();
    machine.script('deb/usr/sbin/nats-server', 'echo "nats-server: v2.9.10"');
    machine.script('deb/usr/bin/docker-registry', 'echo "registry github.com/docker/distribution 2.8.2+ds1"');
    addApt(machine);
    await machine.ensure(['nats-server', 'registry']);
    const calls = machine.calls('apt-get');
    expect(calls.map((call) => call.split('/apt ').at(-1))).toEqual([
      'update',
      'download nats-server',
      'download docker-registry',
    ]);
    for (const call of calls) expect(call).toContain(`Dir::State::Lists=${machine.cache}/`);
    expect(machine.cached()).toEqual(['nats-server-2.9.10', 'registry-2.8.2']);
  });

  test('a broken source does not stop a download from the others', async () => {
    const machine = new FakeMachine();
    machine.script('deb/usr/bin/etcd', ETCD);
    addApt(machine, { update: 'echo "E: no Release file"; exit 100' });
    await machine.ensure(['etcd']);
    expect(machine.progress).toContain('  apt-get failed: E: no Release file');
  });

  test('a package that the distribution lacks is named', async () => {
    const machine = new FakeMachine();
    addApt(machine, { download: 'echo "E: Unable to locate package nats-server"; exit 100' });
    await expect(machine.ensure(['nats-server'])).rejects.toThrow('apt: apt-get failed: E: Unable to locate package');
  });

  test('a package that is too old is not cached', async () => {
    const machine = new FakeMachine();
    machine.script('deb/usr/bin/etcd', 'echo "etcd Version: 3.3.25"');
    addApt(machine);
    await expect(machine.ensure(['etcd'])).rejects.toThrow('apt: it is version 3.3.25, not >=3.4.16 <4');
    expect(machine.cached()).toEqual([]);
  });
});
