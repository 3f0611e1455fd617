import { OTHERS, type LabelSelector, type RolloutSpec, type Stage } from '@belay/api';

export type Labels = Readonly<Record<string, string>>;

/** As Kubernetes matches a label selector, except that an empty one selects nothing. */
export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels = {}): boolean {
  const pairs = Object.entries(matchLabels);
  if (pairs.length + matchExpressions.length === 0) return false;
  return (
    pairs.every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const isMet = Object.hasOwn(labels, key) && (!values?.length || values.includes(labels[key] as string));
      return isMet === (operator === 'In' || operator === 'Exists');
    })
  );
}

/** The stages in order. The last has no selector, so every member is in one. */
export function stagesOf({ stages = [] }: RolloutSpec = {}): Stage[] {
  const takesAll = stages.length > 0 && !stages.at(-1)?.selector;
  return takesAll ? stages : [...stages, { name: OTHERS, soak: '0s', approval: 'Automatic' }];
}

/** The index of the first stage that selects a member with these labels. */
export function stageIndexOf(stages: readonly Stage[], labels: Labels): number {
  return stages.findIndex(({ selector }) => !selector || selects(selector, labels));
}
