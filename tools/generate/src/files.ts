import { readFileSync } from 'node:fs';
import { customResourceDefinitions } from '@belay/api';
import { stringify } from 'yaml';
import { apiReference } from './api-reference';
import { chartValuesSchema } from './chart-values';
import { commandReference } from './command-reference';
import { dashboard } from './dashboard';
import { permissionReference } from './permissions';
import { settingsReference } from './settings-reference';

const REFERENCE = {
  api: apiReference,
  commands: commandReference,
  permissions: permissionReference,
  settings: settingsReference,
};

/** The files that are derived from others, by their path in the repository. */
export function generatedFiles(): Map<string, string> {
  const files = new Map([
    ...Object.entries(REFERENCE).map(([name, page]): [string, string] => [
      `docs/reference/${name}.md`,
      `<!-- Written by \`npm run generate\`. -->\n\n${page()}\n`,
    ]),
    ['deploy/chart/values.schema.json', chartValuesSchema()],
  ]);
  for (const folder of ['deploy/monitoring', 'deploy/chart/monitoring']) {
    files.set(`${folder}/dashboard.json`, `${JSON.stringify(dashboard(), undefined, 2)}\n`);
  }
  const alerts = readFileSync('deploy/monitoring/alerts.yaml', 'utf8');
  files.set(
    'deploy/chart/monitoring/alerts.yaml',
    `# Copied by \`npm run generate\` from deploy/monitoring.\n${alerts}`,
  );
  for (const crd of customResourceDefinitions()) {
    // kubectl reads YAML 1.1, where more words are booleans.
    const yaml = stringify(crd, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 120 });
    // A chart cannot read files outside its own folder.
    for (const folder of ['deploy/crds', 'deploy/chart/definitions']) {
      files.set(`${folder}/${crd.metadata.name}.yaml`, `# Written by \`npm run generate\` from libs/api.\n${yaml}`);
    }
  }
  return files;
}
