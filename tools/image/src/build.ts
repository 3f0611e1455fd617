import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { LOOPBACK } from '@belay/sandbox';
import { execa } from 'execa';
import * as z from 'zod';
import type { Buildah } from './buildah';

const NAME = 'localhost/belay';

const configSchema = z.object({ Env: z.array(z.string()), Entrypoint: z.array(z.string()), User: z.string() });
const inspectionSchema = z.object({ OCIv1: z.object({ config: configSchema }) });

export interface Image extends z.infer<typeof configSchema> {
  /** Where its files are mounted. */
  root: string;
}

/** Builds deploy/Dockerfile as it is. helm and kubectl are the tests' own, served from loopback with their checksums. */
export async function buildImage(buildah: Buildah, bases: Record<string, string>, dir: string): Promise<Image> {
  const programs = await ensurePrograms(['helm4', 'kubectl']);
  const arch = process.arch === 'x64' ? 'amd64' : process.arch;
  mkdirSync(join(dir, `linux-${arch}`));
  copyFileSync(programs.helm4, join(dir, `linux-${arch}`, 'helm'));
  await execa('tar', ['-czf', 'helm.tar.gz', `linux-${arch}`], { cwd: dir });
  const [helm, kubectl] = [readFileSync(join(dir, 'helm.tar.gz')), readFileSync(programs.kubectl)];

  const server = createServer(({ url = '' }, response) => response.end(url.endsWith('/kubectl') ? kubectl : helm));
  await once(server.listen(0, LOOPBACK), 'listening');
  const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  const sha256 = (content: Buffer): string => createHash('sha256').update(content).digest('hex');
  const args = Object.entries({
    ...bases,
    HELM_URL: url,
    KUBECTL_URL: url,
    [`HELM_SHA256_${arch.toUpperCase()}`]: sha256(helm),
    [`KUBECTL_SHA256_${arch.toUpperCase()}`]: sha256(kubectl),
  }).map(([name, value]) => `--build-arg=${name}=${value}`);
  try {
    await buildah.run(
      'build',
      '--pull-never',
      '--network=host',
      '--file=deploy/Dockerfile',
      `--tag=${NAME}`,
      ...args,
      '.',
    );
  } finally {
    server.close();
  }
  const { config } = inspectionSchema.parse(JSON.parse(await buildah.run('inspect', '--type=image', NAME))).OCIv1;
  return { ...config, root: (await buildah.mount(NAME)).root };
}
