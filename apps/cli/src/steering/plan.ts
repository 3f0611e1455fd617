import { PLAN_ACTIONS, type Plan } from '@belay/api';
import { describeObject } from '@belay/helm';
import type { Detail } from '../why/explanation';

/** The objects of a plan by what happens to them, the gravest first, and then its hooks. */
export function describeChanges({ changes, hooks }: Plan): Detail[] {
  const groups = [
    ...PLAN_ACTIONS.map((label) => ({
      label,
      objects: changes.filter(({ action }) => action === label).map(({ object }) => object),
    })),
    { label: 'Hooks', objects: hooks },
  ];
  return groups
    .filter(({ objects }) => objects.length > 0)
    .map(({ label, objects }) => ({ label, text: objects.map(describeObject).join(', ') }));
}
