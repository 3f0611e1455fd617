// Where each program's makers publish it.

export interface Platform {
  os: 'linux' | 'darwin';
  arch: 'amd64' | 'arm64';
}

export interface Download {
  url: string;
  /** A file with the SHA-256 of `url`: the bare digest, or lines as `sha256sum` writes them. */
  checksums: string;
  /** The program's path inside the archive. Absent when `url` is the program itself. */
  member?: string;
}

export function toPlatform(os: string, cpu: string): Platform | undefined {
  const arch = cpu === 'x64' ? 'amd64' : cpu;
  return (os === 'linux' || os === 'darwin') && (arch === 'amd64' || arch === 'arm64') ? { os, arch } : undefined;
}

function onGitHub(
  repository: string,
  version: string,
  files: { archive: string; checksums: string; member: string },
): Download {
  const base = `https://github.com/${repository}/releases/download/v${version}`;
  return { url: `${base}/${files.archive}`, checksums: `${base}/${files.checksums}`, member: files.member };
}

export function kubernetesRelease(command: string, { os, arch }: Platform, version: string): Download {
  const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${command}`;
  return { url, checksums: `${url}.sha256` };
}

export function helmRelease({ os, arch }: Platform, version: string): Download {
  const url = `https://get.helm.sh/helm-v${version}-${os}-${arch}.tar.gz`;
  return { url, checksums: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
}

export function etcdRelease({ os, arch }: Platform, version: string): Download {
  const name = `etcd-v${version}-${os}-${arch}`;
  const archive = `${name}.${os === 'darwin' ? 'zip' : 'tar.gz'}`;
  return onGitHub('etcd-io/etcd', version, { archive, checksums: 'SHA256SUMS', member: `${name}/etcd` });
}

export function natsRelease({ os, arch }: Platform, version: string): Download {
  const name = `nats-server-v${version}-${os}-${arch}`;
  return onGitHub('nats-io/nats-server', version, {
    archive: `${name}.tar.gz`,
    checksums: 'SHA256SUMS',
    member: `${name}/nats-server`,
  });
}

export function registryRelease({ os, arch }: Platform, version: string): Download | undefined {
  if (os !== 'linux') return undefined;
  const archive = `registry_${version}_${os}_${arch}.tar.gz`;
  return onGitHub('distribution/distribution', version, {
    archive,
    checksums: `${archive}.sha256`,
    member: 'registry',
  });
}

/** The layout that GoReleaser gives a release by default. */
export function goRelease(repository: string, command: string, { os, arch }: Platform, version: string): Download {
  const [archive, checksums] = [`${command}_${version}_${os}_${arch}.tar.gz`, `${command}_${version}_checksums.txt`];
  return onGitHub(repository, version, { archive, checksums, member: command });
}

export function prometheusRelease(project: string, command: string, { os, arch }: Platform, version: string): Download {
  const name = `${project}-${version}.${os}-${arch}`;
  return onGitHub(`prometheus/${project}`, version, {
    archive: `${name}.tar.gz`,
    checksums: 'sha256sums.txt',
    member: `${name}/${command}`,
  });
}
