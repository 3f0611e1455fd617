import type { Claim } from './claim';

/** A Release in the namespace shop. All are of one age, so they queue by name. */
export const claim = (name: string, change: Partial<Claim> = {}): Partial<Claim> => ({
  owner: { kind: 'Release', namespace: 'shop', name, uid: `uid-${name}` },
  ownerHash: `hash-${name}`,
  cluster: 'local',
  createdAt: '2030-01-01T00:00:00Z',
  observed: true,
  chart: { declared: 'app', actual: 'app' },
  ...change,
});

export const UNKNOWN_CLUSTER = { cluster: undefined, observed: false };
