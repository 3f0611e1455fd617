import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { locateKustomize } from './kustomize';

test('the setting comes first, then kustomize on PATH, then kubectl', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'belay-test-kustomize-'));
  vi.stubEnv('PATH', dir);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(dir, { recursive: true });
  });
  const install = (name: string) => writeFileSync(join(dir, name), '', { mode: 0o755 });

  await expect(locateKustomize(undefined)).rejects.toThrow('neither kustomize nor kubectl is on PATH');
  install('kubectl');
  expect((await locateKustomize(undefined)).argv).toEqual([join(dir, 'kubectl'), 'kustomize']);
  install('kustomize');
  expect((await locateKustomize(undefined)).argv).toEqual([join(dir, 'kustomize'), 'build']);
  expect((await locateKustomize('kubectl')).argv).toEqual([join(dir, 'kubectl'), 'kustomize']);
  await expect(locateKustomize('other')).rejects.toThrow('"other" is not an executable');
});
