// npm run check:package [-- METHOD...]: installs the CLI outside the checkout by each method, and uses it.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { install, METHODS, type InstallMethod } from './install';
import { tryOut } from './try-out';

const asked = process.argv.slice(2);
if (!asked.every((method): method is InstallMethod => METHODS.includes(method as InstallMethod))) {
  console.error(`Usage: npm run check:package [-- ${METHODS.join(' | ')} ...]`);
  process.exit(2);
}

const programs = await ensurePrograms(['kubectl', 'helm'], { onProgress: console.error });
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'belay-package-')));
let failed = 0;
const methods = asked.length > 0 ? asked : METHODS;
for (const method of methods) {
  console.log(`Installing: ${method}`);
  try {
    const dir = join(scratch, method);
    await tryOut({ dir, bin: await install(method, dir), programs, passed: (claim) => console.log(`  ok  ${claim}`) });
  } catch (error) {
    failed++;
    console.log(`  FAILED  ${messageOf(error)}`);
  }
}
if (failed > 0) console.log(`The installs and their logs are kept in ${scratch}.`);
else rmSync(scratch, { recursive: true });
console.log(`${methods.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
