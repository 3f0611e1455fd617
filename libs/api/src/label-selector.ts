import * as z from 'zod';
import { LABEL_KEY, labelValue, rules } from './fields';

const requirementSchema = z
  .object({
    key: z.string().max(317).regex(new RegExp(LABEL_KEY)).describe('The key of the label.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label relates to `values`.'),
    values: z.array(labelValue).max(1000).optional().describe('For `In` and `NotIn`.'),
  })
  .meta(
    rules({
      rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      message: 'In and NotIn need values; Exists and DoesNotExist take none',
    }),
  );

export const labelSelectorSchema = z.object({
  matchLabels: z
    .record(z.string(), labelValue)
    .meta({
      maxProperties: 32,
      ...rules({ rule: `self.all(key, key.matches('${LABEL_KEY}'))`, message: 'each key must be the key of a label' }),
    })
    .optional()
    .describe('Labels that must all be there.'),
  matchExpressions: z.array(requirementSchema).max(32).optional().describe('Requirements that must all hold.'),
});

export type LabelSelector = z.infer<typeof labelSelectorSchema>;

/** An empty selector matches everything. */
export function matchesSelector(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Readonly<Record<string, string>> = {},
): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => valueOf(key) === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const value = valueOf(key);
      const isThere = value !== undefined && (!values?.length || values.includes(value));
      return isThere === (operator === 'In' || operator === 'Exists');
    })
  );
}
