// Prints the permissions that no test used, from the file that a run with BELAY_TEST_RIGHTS has written.
import { readFileSync } from 'node:fs';
import * as z from 'zod';

const lineSchema = z.object({ permission: z.string(), used: z.boolean() });

const file = process.env.BELAY_TEST_RIGHTS;
if (!file) throw new Error('Set BELAY_TEST_RIGHTS to the file that it named while the tests ran.');
const lines = readFileSync(file, 'utf8')
  .split('\n')
  .filter(Boolean)
  .map((line) => lineSchema.parse(JSON.parse(line)));
const unused = new Set(lines.map(({ permission }) => permission));
for (const { permission, used } of lines) if (used) unused.delete(permission);
console.log([...unused].sort().join('\n') || 'Every permission was used.');
