import { Releases, STORAGE_LABEL } from '@belay/api';
import { ManualClock, silentLog } from '@belay/k8s';
import { claimOf, Operations } from '@belay/releases';
import { expect, test, vi } from 'vitest';
import { observe, withRights } from './observe';
import { Passes } from './passes';

vi.mock('./observe');

const pass = { log: silentLog };

function claimant(name) {
  const metadata = { namespace: 'shop', name, uid: name, resourceVersion: '1', generation: 1 };
  const release = Releases.schema.parse({
    metadata: { ...metadata, creationTimestamp: '2029-01-01T00:00:00Z' },
    spec: { chart: { configMapRef: { name: 'chart' } }, releaseName: 'web', interval: '1h' },
  });
  return { release, claim: claimOf(release, { namespace: 'belay-system', trustedNamespaces: [] }) };
}

function recordOf(name) {
  const { owner, storage } = claimant(name).claim;
  return { metadata: { name: 'web' }, spec: { release: { cluster: 'local', ...storage }, owner, phase: 'Owned' } };
}

/** A look at one Release, while the install of `first` waits for a helm slot that never comes. */
async function lookAt(name, { owner, missingPermission = undefined, waiting = 1, ...more }) {
  let status;
  const app = {
    clock: new ManualClock(),
    settings: { recheck: 7000, concurrency: 8 },
    stopping: new AbortController().signal,
    onDrain: () => {},
    events: { publish: () => {} },
    client: {
      patchStatus: async (_kind, release, change) => {
        ({ status } = change(release));
        return { outcome: 'written' };
      },
    },
  };
  const operations = new Operations(app, { onChange: () => {} });
  operations.start({ record: recordOf('first'), gate: () => new Promise(() => {}) });

  const { release, claim } = claimant(name);
  const inputs = { chart: { name: 'app', version: '1.0.0', digest: 'chart' }, values: {}, digest: 'new' };
  const wanted = { inputs, digest: 'new', nextAt: Infinity };
  const facts = {
    release,
    claim,
    claims: [claim],
    record: recordOf(owner),
    history: [],
    ineligible: new Set(),
    wanted,
    ...more,
  };
  vi.mocked(observe).mockResolvedValue({ facts, cluster: {} });
  vi.mocked(withRights).mockImplementation(async (seen) => ({ ...seen, missingPermission }));

  const verdict = await new Passes({ app, operations, helm: { waiting } }).look(`shop/${name}`, pass);
  return { verdict, reason: status?.conditions.find(({ type }) => type === 'Ready').reason };
}

test('a Release whose own work waits for a slot rests, since the end of that work wakes it', async () => {
  expect((await lookAt('first', { owner: 'first' })).verdict.state).toBe('at rest');
});

test("a new owner that waits behind its predecessor's work looks again, since the end of that wakes the other", async () => {
  expect((await lookAt('second', { owner: 'second' })).verdict.state).toBe('waiting');
});

test("a claimant's rights are checked while the owner's work is under way", async () => {
  const missingPermission = { verb: 'create', group: '', resource: 'secrets', namespace: 'shop' };
  expect((await lookAt('second', { owner: 'first', missingPermission })).reason).toBe('AccessDenied');
});

test.each([
  ['goes unreported for a moment', 8, undefined],
  ['is reported at once behind a backlog', 9, 'Progressing'],
])('a wait for a slot %s', async (_, waiting, reason) => {
  expect((await lookAt('first', { owner: 'first', waiting })).reason).toBe(reason);
});

test('work that needs no slot goes unreported for a moment, even behind a backlog', async () => {
  const history = [
    { number: 1, status: 'deployed', labels: { [STORAGE_LABEL.owner]: claimant('first').claim.ownerHash } },
  ];
  expect((await lookAt('first', { owner: 'first', waiting: 9, history })).reason).toBeUndefined();
});

const remote = { claim: { ...claimant('first').claim, access: { kubeConfig: { name: 'edge' } } } };

test.each([
  ['is reported at once', { waiting: 8 }, 'Progressing'],
  ['is given five seconds to end behind a backlog', { waiting: 9 }, undefined],
  ['in a remote cluster is reported at once even then', { waiting: 9, ...remote }, 'Progressing'],
])('a run that has stored its revision %s', async (_, scene, reason) => {
  const history = [{ number: 1, status: 'pending-install', labels: {} }];
  const seen = await lookAt('first', {
    owner: 'first',
    ...scene,
    history,
    lock: { operation: 'install', revision: 1 },
  });
  expect(seen).toEqual({ reason, verdict: { state: 'waiting', after: reason ? 7000 : 5000 } });
});
