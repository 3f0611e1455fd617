import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { PackagedChart, TestManifest, World } from '../harness';

export function releaseManifest(namespace: string, spec: object, name = 'web'): TestManifest {
  return { apiVersion: 'belay.dev/v1alpha1', kind: 'Release', metadata: { namespace, name }, spec };
}

export function secretManifest(namespace: string, name: string, stringData: object): TestManifest {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, stringData };
}

/** The ConfigMap that `IN_CONFIG_MAP` names. */
export function chartManifest(namespace: string, { archive }: PackagedChart): TestManifest {
  const binaryData = { 'chart.tgz': archive.toString('base64') };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'app-chart' }, binaryData };
}

export const IN_CONFIG_MAP = { chart: { configMapRef: { name: 'app-chart' } } };

export function yamlOf(...objects: object[]): string {
  return objects
    .map((object) => `---\n${stringify(object, { version: '1.1', aliasDuplicateObjects: false })}`)
    .join('');
}

export function fileOf({ dir }: Pick<World, 'dir'>, ...objects: object[]): string {
  const file = join(mkdtempSync(join(dir, 'files-')), 'releases.yaml');
  writeFileSync(file, yamlOf(...objects));
  return file;
}
