import { expect, test } from 'vitest';
import type { StoredRelease } from '../storage/release';
import { kustomizeInput, withKustomized } from './release';

async function postRenderRelease(release: StoredRelease, withHooks: boolean, run: (text: string) => Promise<string>) {
  return { ...release, ...withKustomized(release, withHooks, await run(kustomizeInput(release, withHooks))) };
}

const document = (name: string, annotations = '{}'): string =>
  `---\n# Source: ${name}.yaml\napiVersion: v1\nkind: ConfigMap\nmetadata:   {name: ${name}, annotations: ${annotations}}\n`;

function releaseOf(manifest: string, hooks: StoredRelease['hooks'] = []): StoredRelease {
  return { version: 1, info: { status: 'pending-install' }, manifest, hooks, json: {} };
}

/** Stands in for kustomize, which gets one line of JSON for each object. */
const editing = (edit: (text: string) => string) => (text: string) => Promise.resolve(edit(text));

test('a renamed object keeps its place and its comment, a deleted one goes, and the others stay byte for byte', async () => {
  const release = releaseOf(['a', 'b', 'c'].map((name) => document(name)).join(''));
  const edit = editing((text) => text.replace('"a"', '"z"').replace(/---\n.*"b".*\n/, ''));
  expect((await postRenderRelease(release, false, edit)).manifest).toBe(
    `---\n# Source: a.yaml\napiVersion: "v1"\nkind: "ConfigMap"\nmetadata:\n  name: "z"\n${document('c')}`,
  );
});

test('an object that loses its annotations is found by its name, and one that loses both is an error', async () => {
  const release = releaseOf(document('a'));
  const stripped = (text: string): string => text.replace(/"annotations": \{.*?\}/, '"annotations": {"new": "yes"}');
  expect((await postRenderRelease(release, false, editing(stripped))).manifest).toContain('new: "yes"');
  const both = editing((text) => stripped(text).replace('"a"', '"z"'));
  await expect(postRenderRelease(release, false, both)).rejects.toThrow('both rename an object');
});

test('what Helm stores about a hook follows its patched annotations, if hooks are post-rendered', async () => {
  const annotations = '{helm.sh/hook: pre-install, helm.sh/hook-weight: "1", helm.sh/hook-delete-policy: hook-failed}';
  const hook = { name: 'a', events: ['pre-install'], weight: 1, delete_policies: ['hook-failed'] };
  const release = releaseOf('', [{ ...hook, manifest: document('a', annotations) }]);
  const edit = editing((text) =>
    text
      .replace('"a"', '"z"')
      .replace('pre-install', 'Post-Install, test-success')
      .replace('"1"', '"-2"')
      .replace('hook-failed', 'hook-succeeded'),
  );
  expect((await postRenderRelease(release, true, edit)).hooks).toMatchObject([
    { name: 'z', events: ['post-install', 'test'], weight: -2, delete_policies: ['hook-succeeded'] },
  ]);
  expect(await postRenderRelease(release, false, edit)).toEqual(release);
});
