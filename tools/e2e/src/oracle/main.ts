// npm run oracle -- FOLDER [CHART...]
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf } from '@belay/k8s';
import { Command } from 'commander';
import { scenariosIn } from './folder';
import { Oracle } from './oracle';
import type { Scenario } from './scenario';

const command = new Command('npm run oracle --')
  .description('Installs, upgrades and uninstalls charts with Helm 4 and with the engine, and compares the two.')
  .argument('<folder>', 'a folder of charts, packaged or not')
  .argument('[charts...]', 'the names of those to run; all by default')
  .parse();
const [given = '', ...names] = command.args;
// npm runs a script in the project's root, and says where it was called.
const folder = resolve(process.env['INIT_CWD'] ?? '.', given);
if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) command.error(`${folder} is not a folder.`);

const oracle = await Oracle.start();
try {
  const all = await scenariosIn(folder, oracle.clusters.helm, oracle.dir);
  const missing = names.filter((name) => !all.some(({ release }) => release === name));
  if (all.length === 0 || missing.length > 0) throw new Error(`${folder} has no chart ${missing.join(', ')}`.trim());
  const chosen = all.filter(({ release = '' }) => names.length === 0 || names.includes(release));
  let passed = 0;
  for (const scenario of chosen) passed += Number(await check(scenario));
  console.log(`${passed} of ${chosen.length} charts deploy, and agree with Helm.`);
  process.exitCode = passed === chosen.length ? 0 : 1;
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
} finally {
  await oracle.stop();
}

/** A chart that fails on both sides has shown nothing, so it does not pass. */
async function check(scenario: Scenario): Promise<boolean> {
  const { differences, allowed, results } = await oracle.run(scenario, { findRandom: true });
  const refused = results.find(({ helm, engine }) => helm.error && !engine.error);
  if (refused && scenario.reference !== 'helm3') {
    console.log(`${scenario.release}: Helm 4 fails, so it is compared with Helm 3. ${refused.helm.error}`);
    return check({ ...scenario, reference: 'helm3' });
  }
  const failures = results.flatMap(({ step, helm, engine }) =>
    helm.error && engine.error ? [`${step.do}: helm: ${helm.error}`, `${step.do}: the engine: ${engine.error}`] : [],
  );
  const versions = scenario.steps.flatMap((step) => ('chart' in step ? step.chart.version : [])).join(' to ');
  const objects = Math.max(...results.map(({ engine }) => Object.keys(engine.objects).length));
  const verdict = differences.length > 0 ? 'DIFFERS' : failures.length > 0 ? 'FAILS ON BOTH' : 'agrees';
  console.log(`${scenario.release} ${versions}, ${objects} objects: ${verdict}`);
  for (const line of [...differences, ...failures, ...[...allowed].map((name) => `allowed: ${name}`)])
    console.log(`  ${line}`);
  return verdict === 'agrees';
}
