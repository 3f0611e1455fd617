import { ManualClock } from '@belay/k8s';
import { expect, test } from 'vitest';
import { certificatesIn, hostsOf, readIdentity, canVerify } from './identity';
import { Keyring } from './keyring';
import { renew, renewalTime, whyRenew } from './renewal';

const DAY = 86_400_000;
const PROPAGATION_DELAY = 10_000;
const NOTHING = readIdentity(undefined);

const requestAt = (now, host = 'guard.belay.svc') => ({ host, now, lifetime: 90 * DAY });
const renewed = async (parsed, request) => readIdentity({ data: await renew(parsed, request) });
const trusts = (bundle, identity) => canVerify(certificatesIn(bundle), identity);

test.each([
  [59, 'guard.belay.svc', undefined],
  [60, 'guard.belay.svc', 'has a certificate that expires soon'],
  [90, 'guard.belay.svc', 'has a certificate that has expired'],
  [0, '127.0.0.1', 'has a certificate that is not for 127.0.0.1'],
])('on day %i of 90, for %s, the reason to renew is: %s', async (day, host, reason) => {
  const now = Date.UTC(2030, 0);
  expect(whyRenew(await renewed(NOTHING, requestAt(now)), requestAt(now + day * DAY, host))).toBe(reason);
});

test('a Secret with no certificate, or with the key of another, is of no use', async () => {
  const [one, other] = [await renew(NOTHING, requestAt(Date.now())), await renew(NOTHING, requestAt(Date.now()))];
  expect(readIdentity({ data: { ...one, 'tls.crt': btoa('x') } }).problem).toContain('no certificate');
  expect(readIdentity({ data: { ...one, 'tls.key': other['tls.key'] } }).problem).toContain('the key');
});

test('replicas at different addresses end up with one certificate for all of them', async () => {
  const requests = ['guard.belay.svc', '127.0.0.1', '::1'].map((host) => requestAt(Date.now(), host));
  let parsed = NOTHING;
  for (const request of [...requests, requests[0]]) parsed = await renewed(parsed, request);
  expect(requests.map((request) => whyRenew(parsed, request))).toEqual([undefined, undefined, undefined]);
  expect(hostsOf(parsed.identity)).toHaveLength(3);
});

test.each([
  ['a renewal', (parsed) => parsed],
  ['a new authority that knows nothing of the old', () => NOTHING],
])('through a year of %s, an API server that is a moment behind always trusts what is shown', async (_how, basis) => {
  const clock = new ManualClock();
  const shown = [];
  const keyring = new Keyring(clock, PROPAGATION_DELAY, (identity) => shown.push(identity));
  let parsed = await renewed(NOTHING, requestAt(clock.now()));
  const registered = [];

  for (const end = clock.now() + 365 * DAY; clock.now() < end;) {
    if (whyRenew(parsed, requestAt(clock.now()))) parsed = await renewed(basis(parsed), requestAt(clock.now()));
    keyring.offer(parsed.identity);
    registered.push({ at: clock.now(), bundle: keyring.bundle() });
    const wait = keyring.advance([keyring.bundle()]);

    const lagging = registered.findLast(({ at }) => at <= clock.now() - PROPAGATION_DELAY / 2) ?? registered[0];
    for (const { bundle } of [lagging, registered.at(-1)]) expect(trusts(bundle, shown.at(-1))).toBe(true);
    expect(certificatesIn(keyring.bundle()).length).toBeLessThanOrEqual(2);
    await clock.advance(Math.min(wait, renewalTime(parsed.identity, 90 * DAY) - clock.now()));
    expect(shown.at(-1).expires).toBeGreaterThan(clock.now());
  }
  expect(shown).toHaveLength(7);
});

async function offeredAnother() {
  const clock = new ManualClock();
  const keyring = new Keyring(clock, PROPAGATION_DELAY, () => {});
  const [old, next] = [
    await renewed(NOTHING, requestAt(clock.now())),
    await renewed(NOTHING, requestAt(clock.now() + DAY)),
  ];
  for (const { identity } of [old, next]) keyring.offer(identity);
  return { clock, keyring, old: old.identity, next: next.identity };
}

test('a new certificate is not shown while one webhook does not trust it', async () => {
  const { clock, keyring, old } = await offeredAnother();
  for (let days = 0; days < 2; days++) {
    keyring.advance([keyring.bundle(), old.cert]);
    await clock.advance(DAY);
  }
  expect(keyring.serving).toBe(old);
});

test('it is shown at once when the old one is no longer trusted, or has expired', async () => {
  const distrusted = await offeredAnother();
  distrusted.keyring.advance([distrusted.next.cert]);
  expect(distrusted.keyring.serving).toBe(distrusted.next);

  const { clock, keyring, next } = await offeredAnother();
  await clock.advance(90 * DAY);
  keyring.advance([keyring.bundle()]);
  expect(keyring.serving).toBe(next);
});

test('the old authority stays in the bundle for slower replicas, and then leaves it', async () => {
  const { clock, keyring, old } = await offeredAnother();
  await clock.advance(keyring.advance([keyring.bundle()]));
  const overlap = keyring.advance([keyring.bundle()]);
  expect([keyring.serving === old, trusts(keyring.bundle(), old)]).toEqual([false, true]);
  await clock.advance(overlap);
  expect(trusts(keyring.bundle(), old)).toBe(false);
});
