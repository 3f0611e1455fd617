import { join } from 'node:path';
import { execa } from 'execa';

/** buildah with a store of its own, so that the images of whoever runs it are left alone. */
export class Buildah {
  constructor(private readonly dir: string) {}

  async run(...args: string[]): Promise<string> {
    const store = ['--root', join(this.dir, 'store'), '--runroot', join(this.dir, 'run')];
    return (await execa('buildah', [...store, ...args], { env: { BUILDAH_ISOLATION: 'chroot' } })).stdout;
  }

  /** Makes a container of an image, and mounts its root. */
  async mount(image: string): Promise<{ container: string; root: string }> {
    const container = await this.run('from', '--pull-never', image);
    return { container, root: await this.run('mount', container) };
  }

  async derive(
    from: string,
    name: string,
    change: (root: string, container: string) => Promise<void>,
  ): Promise<string> {
    const { container, root } = await this.mount(from);
    await change(root, container);
    await this.run('commit', '--rm', container, name);
    return name;
  }

  async removeAll(): Promise<void> {
    await this.run('rm', '--all');
    await this.run('rmi', '--all', '--force');
  }
}
