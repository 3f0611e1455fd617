import {
  etcdRelease,
  goRelease,
  helmRelease,
  kubernetesRelease,
  natsRelease,
  prometheusRelease,
  registryRelease,
  type Download,
  type Platform,
} from './downloads';

/** `helm` is whichever of `helm4` and `helm3` is available. */
export type ProgramName = keyof typeof catalog | 'helm';

export interface Recipe {
  /** The file's name, then any other name that it goes by on PATH. */
  commands: readonly [string, ...string[]];
  /** The version to install. It also names the cache folder, so a new pin is a new install. */
  pin: string;
  /** The versions that will do, as a semver range. */
  accepts: string;
  /** How to ask for the version without contacting anything, and where it stands in the answer. */
  version: { args: string[]; pattern: RegExp };
  conda?: string;
  /** `dataDir` is a folder that the build reads by its absolute path. Our copy reads it under its working directory. */
  debian?: { package: string; path: string; dataDir?: string };
  release: (platform: Platform, pin: string) => Download | undefined;
  homepage: string;
}

function kubernetesServer(command: string): Recipe {
  return {
    commands: [command],
    pin: '1.34.3',
    accepts: '1.34.x',
    version: { args: ['--version'], pattern: /^Kubernetes v(\S+)/m },
    conda: 'kubernetes-server',
    release: (platform, pin) => (platform.os === 'linux' ? kubernetesRelease(command, platform, pin) : undefined),
    homepage: 'https://kubernetes.io/releases/download/',
  };
}

function helm(alias: string, pin: string, accepts: string): Recipe {
  return {
    commands: ['helm', alias],
    pin,
    accepts,
    version: { args: ['version', '--short'], pattern: /^v(\S+)/m },
    conda: 'kubernetes-helm',
    release: helmRelease,
    homepage: 'https://helm.sh/docs/intro/install/',
  };
}

function prometheus(command: string): Recipe {
  return {
    commands: [command],
    pin: '2.42.0',
    accepts: '>=2.42 <4',
    version: { args: ['--version'], pattern: new RegExp(`^${command}, version (\\S+)`, 'm') },
    debian: { package: 'prometheus', path: `usr/bin/${command}` },
    release: (platform, pin) => prometheusRelease('prometheus', command, platform, pin),
    homepage: 'https://prometheus.io/download/',
  };
}

export const catalog = {
  etcd: {
    commands: ['etcd'],
    pin: '3.4.16',
    accepts: '>=3.4.16 <4',
    version: { args: ['--version'], pattern: /^etcd Version: (\S+)/m },
    conda: 'etcd',
    debian: { package: 'etcd-server', path: 'usr/bin/etcd' },
    // 3.4 does not support arm64.
    release: (platform) => etcdRelease(platform, '3.5.21'),
    homepage: 'https://github.com/etcd-io/etcd/releases',
  },
  'kube-apiserver': kubernetesServer('kube-apiserver'),
  'kube-controller-manager': kubernetesServer('kube-controller-manager'),
  kubectl: {
    commands: ['kubectl'],
    pin: '1.34.3',
    // Kubernetes supports one minor version either side of the API server.
    accepts: '>=1.33 <1.36',
    version: { args: ['version', '--client'], pattern: /^Client Version: v(\S+)/m },
    conda: 'kubernetes-client',
    release: (platform, pin) => kubernetesRelease('kubectl', platform, pin),
    homepage: 'https://kubernetes.io/releases/download/',
  },
  helm3: helm('helm3', '3.19.0', '>=3.17 <4'),
  helm4: helm('helm4', '4.2.0', '4.x'),
  'nats-server': {
    commands: ['nats-server'],
    pin: '2.9.10',
    accepts: '>=2.9 <3',
    version: { args: ['--version'], pattern: /^nats-server: v(\S+)/m },
    debian: { package: 'nats-server', path: 'usr/sbin/nats-server' },
    release: natsRelease,
    homepage: 'https://github.com/nats-io/nats-server/releases',
  },
  registry: {
    commands: ['registry', 'docker-registry'],
    pin: '2.8.2',
    accepts: '>=2.7 <4',
    version: { args: ['--version'], pattern: /\/distribution\S* v?(\d\S*)/ },
    debian: { package: 'docker-registry', path: 'usr/bin/docker-registry' },
    release: registryRelease,
    homepage: 'https://github.com/distribution/distribution/releases',
  },
  flux: {
    commands: ['flux'],
    pin: '2.8.8',
    accepts: '>=2.8 <3',
    version: { args: ['--version'], pattern: /^flux version v?(\S+)/m },
    conda: 'flux',
    release: (platform, pin) => goRelease('fluxcd/flux2', 'flux', platform, pin),
    homepage: 'https://fluxcd.io/flux/installation/',
  },
  promtool: prometheus('promtool'),
  prometheus: prometheus('prometheus'),
  alertmanager: {
    commands: ['alertmanager', 'prometheus-alertmanager'],
    pin: '0.25.0',
    accepts: '>=0.25 <2',
    version: { args: ['--version'], pattern: /^alertmanager, version (\S+)/m },
    debian: {
      package: 'prometheus-alertmanager',
      path: 'usr/bin/prometheus-alertmanager',
      dataDir: '/usr/share/prometheus/alertmanager',
    },
    release: (platform, pin) => prometheusRelease('alertmanager', 'alertmanager', platform, pin),
    homepage: 'https://prometheus.io/download/',
  },
} satisfies Record<string, Recipe>;

export const ALL_PROGRAMS = Object.keys(catalog) as readonly ProgramName[];

/** The recipes that satisfy a name. The first is the one to install. */
export function recipesFor(program: ProgramName): [Recipe, ...Recipe[]] {
  return program === 'helm' ? [catalog.helm4, catalog.helm3] : [catalog[program]];
}
