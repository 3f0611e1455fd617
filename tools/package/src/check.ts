// npm run check:package [-- WAY...]: installs the CLI outside the checkout in each way, and uses it as a newcomer would.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { install, WAYS, type Way } from './install';
import { tryOut } from './try-out';

const asked = process.argv.slice(2);
if (!asked.every((way): way is Way => WAYS.includes(way as Way))) {
  console.error(`Usage: npm run check:package [-- ${WAYS.join(' | ')} ...]`);
  process.exit(2);
}

const programs = await ensurePrograms(['kubectl', 'helm'], { onProgress: console.error });
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'belay-package-')));
let failed = 0;
const ways = asked.length > 0 ? asked : WAYS;
for (const way of ways) {
  console.log(`Installing: ${way}`);
  try {
    const dir = join(scratch, way);
    await tryOut({ dir, bin: await install(way, dir), programs, passed: (claim) => console.log(`  ok  ${claim}`) });
  } catch (error) {
    failed++;
    console.log(`  FAILED  ${messageOf(error)}`);
  }
}
if (failed > 0) console.log(`The installs and their logs are kept in ${scratch}.`);
else rmSync(scratch, { recursive: true });
console.log(`${ways.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
