// Reads only a file's name, type and size. tar-stream keeps every extended attribute, and copies the global ones for
// each file, so a small archive could keep it busy for hours. Each file must get the name that Go gives it, or the
// archive must be refused: a schema that Helm alone sees would go unchecked.
import { limits } from '../limits';

export interface TarEntry {
  name: string;
  type: 'file' | 'directory' | 'other';
  size: number;
  /** Must be called, for all but a directory, before the next entry is asked for. */
  read: () => Promise<Buffer>;
}

const BLOCK = 512;
const EMPTY_BLOCK = Buffer.alloc(BLOCK);
const TIME = /^ *[0-7]*[ \0]*$/;

/** Throws a plain Error if the archive is corrupt. */
export async function* readTar(chunks: AsyncIterable<Buffer>): AsyncGenerator<TarEntry> {
  const input = new Input(chunks[Symbol.asyncIterator]());
  let longName: string | undefined;
  let extended: { path?: string; size?: string } = {};
  while (await input.hasMore()) {
    const header = await input.read(BLOCK);
    if (header.equals(EMPTY_BLOCK)) continue;
    if (numberIn(header, 148, 8) !== checksumOf(header)) throw new Error('wrong checksum');
    const flag = textIn(header, 156, 1) || '0';

    if ('xgLK'.includes(flag)) {
      const size = numberIn(header, 124, 12);
      if (size > limits.tarHeader) throw new Error('oversized header');
      const content = await input.read(size);
      if (flag === 'x') extended = readPax(content);
      if (flag === 'L') longName = textIn(content, 0, size);
      if (flag === 'g') [longName, extended] = [undefined, {}];
      continue;
    }

    const name = longName || extended.path || nameIn(header);
    const size = extended.size ? Number(extended.size) : numberIn(header, 124, 12);
    if (!Number.isSafeInteger(size) || size < 0 || name.includes('\0')) throw new Error('invalid header');
    [longName, extended] = [undefined, {}];
    const isDirectory = flag === '5' || (flag === '0' && name.endsWith('/') && (size === 0 || header[156] === 0));
    yield {
      name,
      type: isDirectory ? 'directory' : flag === '0' ? 'file' : 'other',
      size,
      read: () => input.read(size),
    };
  }
}

class Input {
  #chunk: Buffer = Buffer.alloc(0);

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  async hasMore(): Promise<boolean> {
    while (this.#chunk.length === 0) {
      const next = await this.chunks.next();
      if (next.done) return false;
      this.#chunk = next.value;
    }
    return true;
  }

  /** Reads whole blocks, and returns the first `size` bytes of them. */
  async read(size: number): Promise<Buffer> {
    const blocks = Buffer.allocUnsafe(Math.ceil(size / BLOCK) * BLOCK);
    for (let filled = 0; filled < blocks.length;) {
      if (!(await this.hasMore())) throw new Error('cut short');
      const copied = this.#chunk.copy(blocks, filled);
      this.#chunk = this.#chunk.subarray(copied);
      filled += copied;
    }
    return blocks.subarray(0, size);
  }
}

/** Each record is `LENGTH KEY=VALUE\n`, and its length counts all of it. */
function readPax(content: Buffer): { path?: string; size?: string } {
  const text = content.toString('latin1');
  const fields: { path?: string; size?: string } = {};
  const start = /(\d+) (?:(path|size|GNU\.sparse\.\w+)=)?/y;
  for (let at = 0; at < text.length;) {
    start.lastIndex = at;
    const [head, length, key] = start.exec(text) ?? [];
    const end = at + Number(length);
    if (!head || end <= at + head.length || text[end - 1] !== '\n') throw new Error('invalid extended header');
    if (key === 'path' || key === 'size') fields[key] = content.toString('utf8', at + head.length, end - 1);
    else if (key) throw new Error('sparse file');
    at = end;
  }
  return fields;
}

function nameIn(header: Buffer): string {
  // GNU's format has other fields where POSIX's has the start of a long name.
  const magic = header.toString('latin1', 257, 263);
  const prefix = magic === 'ustar\0' ? textIn(header, 345, 155) : '';
  // Go takes those fields for a prefix all the same if they are no times, and star's format has a shorter prefix.
  const hasTimes = [345, 357].every((at) => TIME.test(header.toString('latin1', at, at + 12)));
  const isStar = textIn(header, 508, 4) === 'tar';
  if (
    (magic === 'ustar ' && header[345] !== 0 && header[345] !== 0x80 && !hasTimes) ||
    (isStar && Buffer.byteLength(prefix) > 131)
  )
    throw new Error('ambiguous name');
  return (prefix && `${prefix}/`) + textIn(header, 0, 100);
}

function textIn(bytes: Buffer, at: number, length: number): string {
  const field = bytes.subarray(at, at + length);
  const end = field.indexOf(0);
  return field.toString('utf8', 0, end < 0 ? length : end);
}

/** In octal, or in base 256 if the first bit is set. */
function numberIn(header: Buffer, at: number, length: number): number {
  if (header[at] === 0x80) return header.subarray(at + 1, at + length).reduce((sum, byte) => sum * 256 + byte, 0);
  const digits = /^[ \0]*([0-7]*)(?:[ \0]|$)/.exec(header.toString('latin1', at, at + length))?.[1];
  if (digits === undefined) throw new Error('invalid number');
  return parseInt(digits || '0', 8);
}

/** The sum of a header's bytes, with spaces in place of the checksum. */
function checksumOf(header: Buffer): number {
  let sum = 0;
  for (let at = 0; at < BLOCK; at++) sum += at >= 148 && at < 156 ? 0x20 : (header[at] ?? 0);
  return sum;
}
