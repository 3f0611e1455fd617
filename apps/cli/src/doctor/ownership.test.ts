import { sampleHelmRelease } from '@belay/flux';
import { expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { findContested } from './ownership';

const release = (name: string, type?: string): any => ({
  metadata: { namespace: 'shop', name, uid: name },
  spec: { releaseName: 'web' },
  status: { cause: type && { type } },
});

function contests(releases, helmReleases: [string, any][] = []) {
  const controllers: any = {
    releases: new Map([['local shop/web', releases]]),
    helmReleases: new Map(helmReleases.map(([id, one]) => [id, [one]])),
    records: [],
  };
  return findContested(controllers, new CommandLines([])).map(({ cause }) => cause);
}

test('a contest names the owner, and counts neither a lone claim nor a refused one', () => {
  expect(contests([release('a'), release('b', 'PermissionMissing')])).toEqual([]);
  expect(contests([release('a', 'OwnedByAnother'), release('b')])).toEqual([
    'Release shop/b owns it, and Release shop/a waits in line.',
  ]);
  expect(contests([release('a', 'OwnedByAnother')])).toEqual([
    'An object that is not shown here owns it, and Release shop/a waits in line.',
  ]);
});

test('a HelmRelease contests its name in its target namespace too', () => {
  const helmRelease = sampleHelmRelease({
    metadata: { namespace: 'flux' },
    spec: { releaseName: 'web', targetNamespace: 'shop' },
  });
  expect(contests([release('a')], [['local flux/web', helmRelease]])).toEqual([
    'Flux drives it through HelmRelease flux/web. Release shop/a names it too.',
  ]);
});
