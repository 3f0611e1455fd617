import { isValues } from '@belay/values';
import type { Snapshot, Write } from './snapshot';

/** One thing in which the two clusters differ after a step. A side that lacks it has undefined. */
export interface Difference {
  part: 'outcome' | 'writes' | 'objects' | 'managers' | 'revisions';
  /** The id of an object, or the number of a revision. */
  subject: string;
  path: string[];
  helm: unknown;
  engine: unknown;
}

export function compare(helm: Snapshot, engine: Snapshot): Difference[] {
  const outcomes = { helm: helm.error ?? 'succeeded', engine: engine.error ?? 'succeeded' };
  const isSameOutcome = (helm.error === undefined) === (engine.error === undefined);
  const fields = (['objects', 'managers', 'revisions'] as const).flatMap((part) =>
    differingFields(helm[part], engine[part])
      .map(({ path: [subject = '', ...path], ...values }) => ({ part, subject, path, ...values }))
      // An object that one side lacks is reported once.
      .filter(({ path }) => part !== 'managers' || path.length > 0)
      // Helm stores this field only from 4.3 on.
      .filter(({ path, helm }) => helm !== undefined || path.join('.') !== 'info.rollback_revision'),
  );
  return [
    ...(isSameOutcome ? [] : [{ part: 'outcome' as const, subject: '', path: [], ...outcomes }]),
    ...differingWrites(helm.writes, engine.writes),
    ...fields,
  ];
}

export function differingFields(
  helm: unknown,
  engine: unknown,
  path: string[] = [],
): Pick<Difference, 'path' | 'helm' | 'engine'>[] {
  const areLists = Array.isArray(helm) && Array.isArray(engine);
  if (!areLists && !(isValues(helm) && isValues(engine))) return helm === engine ? [] : [{ path, helm, engine }];
  const [left, right] = [new Map(Object.entries(helm)), new Map(Object.entries(engine))];
  const keys = new Set([...left.keys(), ...right.keys()]);
  return [...keys].flatMap((key) => differingFields(left.get(key), right.get(key), [...path, key]));
}

/** The writes outside the longest common subsequence. One that is out of order shows on both sides. */
function differingWrites(helm: readonly Write[], engine: readonly Write[]): Difference[] {
  const isSame = (h: number, e: number): boolean =>
    helm[h]?.verb === engine[e]?.verb && helm[h]?.object === engine[e]?.object;
  const lengths = new Map<string, number>();
  const common = (h: number, e: number): number => lengths.get(`${h} ${e}`) ?? 0;
  for (let h = helm.length - 1; h >= 0; h--) {
    for (let e = engine.length - 1; e >= 0; e--)
      lengths.set(`${h} ${e}`, isSame(h, e) ? common(h + 1, e + 1) + 1 : Math.max(common(h + 1, e), common(h, e + 1)));
  }
  const differences: Difference[] = [];
  for (let h = 0, e = 0; h < helm.length || e < engine.length;) {
    if (isSame(h, e)) {
      [h, e] = [h + 1, e + 1];
      continue;
    }
    const isHelms = e === engine.length || (h < helm.length && common(h + 1, e) >= common(h, e + 1));
    const { verb, object } = (isHelms ? helm[h++] : engine[e++]) as Write;
    const sides = isHelms ? { helm: verb, engine: undefined } : { helm: undefined, engine: verb };
    differences.push({ part: 'writes', subject: object, path: [], ...sides });
  }
  return differences;
}

export function describeDifference({ part, subject, path, helm, engine }: Difference): string {
  const show = (value: unknown): string => (value === undefined ? 'nothing' : JSON.stringify(value).slice(0, 400));
  const where = [part, subject, path.join('.').replaceAll('\t', ' ')].filter(Boolean).join(': ');
  return `${where}: helm has ${show(helm)}, the engine ${show(engine)}`;
}
