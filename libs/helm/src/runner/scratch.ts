import { mkdtemp, open, readFile, readlink, rm, stat, unlink, writeFile, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

/** The temporary folder cannot be written. That is this machine's trouble, and says nothing about a release. */
export class ScratchError extends Error {}

const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG'];

function blameFolder(cause: unknown): never {
  const { code = '' } = cause as NodeJS.ErrnoException;
  const problem = NO_ROOM.includes(code) ? 'is full' : 'cannot be written';
  const advice = "Set TMPDIR to a folder with room, or raise the chart's scratchSize";
  throw new ScratchError(`the temporary folder ${tmpdir()} ${problem} (${code}). ${advice}`, { cause });
}

/** The private directory and files of one helm run. */
export class Scratch {
  readonly #handles: FileHandle[] = [];
  readonly #names = new Map<string, string>();
  #descriptors: Promise<string | undefined> | undefined;

  private constructor(readonly dir: string) {}

  static async use<T>(work: (scratch: Scratch) => Promise<T>): Promise<T> {
    const scratch = new Scratch(await mkdtemp(resolve(tmpdir(), 'belay-helm-')).catch(blameFolder));
    try {
      return await work(scratch);
    } catch (error) {
      if (NO_ROOM.includes((error as NodeJS.ErrnoException).code ?? '')) blameFolder(error);
      throw error;
    } finally {
      await Promise.all(scratch.#handles.map((handle) => handle.close()));
      await rm(scratch.dir, { recursive: true, force: true });
    }
  }

  async assertHasRoom(): Promise<void> {
    await (await this.anonymous()).writeFile(Buffer.alloc(4096));
  }

  /** An empty file with no name, which the system removes however this process ends. */
  async anonymous(): Promise<FileHandle> {
    const path = join(this.dir, 'anonymous');
    const handle = await open(path, 'wx+', 0o600);
    this.#handles.push(handle);
    await unlink(path);
    return handle;
  }

  /** A path at which helm can read `content`: an anonymous file where /proc can name one, else one in `dir`. */
  async offer(name: string, content: string | Buffer): Promise<string> {
    const handle = await this.anonymous();
    const descriptors = await (this.#descriptors ??= descriptorsInProc(handle));
    const path = descriptors ? `${descriptors}/${handle.fd}` : join(this.dir, name);
    await writeFile(descriptors ? handle : path, content, { mode: 0o600 });
    this.#names.set(path, name);
    return path;
  }

  /** Replaces this run's paths, which differ each time, by plain names. */
  withoutPaths(text: string): string {
    return text
      .replace(/\/proc\/\d+\/fd\/\d+/g, (path) => this.#names.get(path) ?? path)
      .replaceAll(`${this.dir}/`, '')
      .replaceAll(this.dir, '.');
  }
}

/**
 * The folder in /proc through which helm can open our files. Unlike an inherited descriptor, it also works through a
 * wrapper script.
 */
async function descriptorsInProc({ fd }: FileHandle): Promise<string | undefined> {
  try {
    const descriptors = `/proc/${await readlink('/proc/self')}/fd`;
    // A process with file capabilities has its descriptors hidden even from its children.
    if ((await stat(descriptors)).uid !== process.getuid?.()) return undefined;
    await readFile(`${descriptors}/${fd}`);
    return descriptors;
  } catch {
    return undefined;
  }
}
