import { matchesSelector, OTHERS, type LabelSelector, type RolloutSpec, type Stage } from '@belay/api';

export type Labels = Readonly<Record<string, string>>;

/** As Kubernetes matches a label selector, except that an empty one selects nothing. */
export function selects(selector: LabelSelector, labels: Labels = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return Object.keys(matchLabels).length + matchExpressions.length > 0 && matchesSelector(selector, labels);
}

/** The stages in order. The last has no selector, so every member is in one. */
export function stagesOf({ stages = [] }: RolloutSpec = {}): Stage[] {
  const takesAll = stages.some(({ selector }) => !selector);
  return takesAll ? stages : [...stages, { name: OTHERS, soak: '0s', approval: 'Automatic' }];
}

/** The index of the first stage that selects a member with these labels. */
export function stageIndexOf(stages: readonly Stage[], labels: Labels): number {
  return stages.findIndex(({ selector }) => !selector || selects(selector, labels));
}
