import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Secrets, type Client, type Key } from '@belay/k8s';
import * as z from 'zod';

const FILES = ['token', 'ca.crt', 'namespace'] as const;
const tokenSchema = z.object({ status: z.object({ token: z.string() }) });

/** A ServiceAccount's projected volume, laid out and updated as the kubelet does it. */
export class TokenVolume {
  token = '';
  #generation = 0;

  constructor(
    readonly dir: string,
    private readonly client: Client,
    private readonly account: Required<Key>,
    private readonly ca: string,
  ) {
    mkdirSync(dir, { recursive: true });
    for (const file of FILES) symlinkSync(`..data/${file}`, join(dir, file));
  }

  /** Mounts a new token, and revokes the one before, which stands in for its expiry. */
  async rotate(): Promise<void> {
    const { namespace, name } = this.account;
    const anchor = (generation: number): Key => ({ namespace, name: `${name}-token-${generation}` });
    const previous = this.#generation++;
    const { metadata } = await this.client.create(Secrets, { metadata: anchor(this.#generation) });
    const boundObjectRef = { apiVersion: 'v1', kind: 'Secret', name: metadata.name, uid: metadata.uid };
    const answer = await this.client.request({
      method: 'POST',
      path: `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { boundObjectRef } },
    });
    this.token = tokenSchema.parse(answer).status.token;

    const folder = `..${this.#generation}`;
    const contents = { token: this.token, 'ca.crt': this.ca, namespace };
    mkdirSync(join(this.dir, folder));
    for (const file of FILES) writeFileSync(join(this.dir, folder, file), contents[file]);
    symlinkSync(folder, join(this.dir, '..data_tmp'));
    renameSync(join(this.dir, '..data_tmp'), join(this.dir, '..data'));
    await this.client.delete(Secrets, anchor(previous));
  }
}
