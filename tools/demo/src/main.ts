import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { abortable, messageOf } from '@belay/k8s';
import { say, title } from './narrator';
import { STEPS } from './steps';
import { startDemo, type Demo } from './demo';

const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => interrupted.abort(new Error('interrupted')));
}

const dir = mkdtempSync(join(tmpdir(), 'belay-demo-'));
let demo: Demo | undefined;
try {
  title('Belay');
  say('Starting a real Kubernetes API server, NATS and the apps of Belay, all on this machine.');
  say('There are no nodes, so workloads are marked ready without running.');
  demo = await startDemo(dir, interrupted.signal);
  for (const [index, step] of STEPS.entries()) {
    title(`${index + 1}. ${step.title}`);
    await abortable(step.run(demo), interrupted.signal);
  }
  title('Every check passed.');
  say('To try it yourself: node dist/apps/cli/main.mjs dev');
} catch (error) {
  process.exitCode = interrupted.signal.aborted ? 130 : 1;
  if (!interrupted.signal.aborted) console.error(`\nThe demo failed: ${messageOf(error)}\nThe logs are in ${dir}`);
} finally {
  await demo?.sandbox.stop();
  if (process.exitCode !== 1) rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
}
// An interrupted step may still be polling.
process.exit();
