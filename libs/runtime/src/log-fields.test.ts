import { silentLog } from '@belay/k8s';
import { expect, test, vi } from 'vitest';
import { namingReleases } from './log-fields';

test("a cache's line names a release only if it is about one object", () => {
  const warn = vi.fn();
  const log = namingReleases({ ...silentLog, warn });
  log.warn({ key: 'shop/web' }, 'cannot be read');
  log.warn({ kind: 'Release' }, 'cannot watch');
  expect(warn.mock.calls).toEqual([
    [{ key: 'shop/web', release: 'shop/web', reconcileId: expect.any(String) }, 'cannot be read'],
    [{ kind: 'Release' }, 'cannot watch'],
  ]);
});
