import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { ManagedHelmRelease } from './object';

const NAME = 'flux-labels';

const PROGRAM = `
const { parseAllDocuments } = require(${JSON.stringify(createRequire(import.meta.url).resolve('yaml'))});
const [namespace, name] = process.argv.slice(2);
for (const document of parseAllDocuments(require('node:fs').readFileSync(0, 'utf8'), { version: '1.1' })) {
  if (!document.has('kind')) continue;
  const labels = document.toJS().metadata?.labels;
  const origin = { 'helm.toolkit.fluxcd.io/name': name, 'helm.toolkit.fluxcd.io/namespace': namespace };
  document.setIn(['metadata', 'labels'], document.createNode({ ...labels, ...origin }));
  process.stdout.write('---\\n' + document.toString({ directives: false }));
}
`;

/** Writes the post-renderer that puts Flux's labels on every object, and returns the folder for HELM_PLUGINS. */
export function installLabeller(dir: string): string {
  const plugins = mkdtempSync(join(dir, 'flux-plugins-'));
  const folder = join(plugins, NAME);
  const platformCommand = [{ command: '${HELM_PLUGIN_DIR}/node', args: ['${HELM_PLUGIN_DIR}/label.cjs'] }];
  const plugin = { apiVersion: 'v1', type: 'postrenderer/v1', name: NAME, version: '1.0.0', runtime: 'subprocess' };
  mkdirSync(folder);
  symlinkSync(process.execPath, join(folder, 'node'));
  writeFileSync(join(folder, 'label.cjs'), PROGRAM);
  writeFileSync(join(folder, 'plugin.yaml'), JSON.stringify({ ...plugin, runtimeConfig: { platformCommand } }));
  return plugins;
}

export function labellerFlags({ metadata: { namespace, name } }: ManagedHelmRelease): string[] {
  return [`--post-renderer=${NAME}`, `--post-renderer-args=${namespace}`, `--post-renderer-args=${name}`];
}
