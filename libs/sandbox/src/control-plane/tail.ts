import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

/** Returns a function that gives what `parse` makes of every whole line of a growing file. It parses each line once. */
export function tail<T>(file: string, parse: (line: string) => T | undefined): () => T[] {
  const entries: T[] = [];
  let offset = 0;
  return () => {
    const descriptor = openSync(file, 'r');
    const buffer = Buffer.alloc(fstatSync(descriptor).size - offset);
    const added = buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, offset));
    closeSync(descriptor);
    // The piece after the last newline is empty, or still being written.
    const whole = added.subarray(0, added.lastIndexOf('\n') + 1);
    offset += whole.length;
    for (const line of whole.toString().split('\n').slice(0, -1)) {
      const entry = parse(line);
      if (entry !== undefined) entries.push(entry);
    }
    return [...entries];
  };
}
