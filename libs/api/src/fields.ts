import * as z from 'zod';
import { DURATION } from './duration';

export interface Rule {
  rule: string;
  message: string;
  fieldPath?: string;
}

/** Rules in CEL, which the API server checks at apply time. For `.meta()`. */
export function rules(...list: Rule[]): Record<string, unknown> {
  return { 'x-kubernetes-validations': list };
}

/** For the object that has the field, since a rule on the field itself would not see it come or go. */
export function immutable(field: string, why: string): Rule {
  return {
    rule: `has(self.${field}) == has(oldSelf.${field}) && (!has(self.${field}) || self.${field} == oldSelf.${field})`,
    message: `${field} is immutable: ${why}`,
    fieldPath: `.${field}`,
  };
}

export const namespaceName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);

const SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export const objectName = z.string().max(253).regex(SUBDOMAIN);

export const DNS_LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const LABEL_NAME = '[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?';

/** A pattern without backslashes, so that it can stand in a string of CEL. */
export const LABEL_KEY = `^(${DNS_LABEL}([.]${DNS_LABEL})*/)?${LABEL_NAME}$`;

export const labelValue = z
  .string()
  .max(63)
  .regex(new RegExp(`^(${LABEL_NAME})?$`));

export const MAX_RELEASE_NAME = 53;

export const helmReleaseName = z.string().max(MAX_RELEASE_NAME).regex(SUBDOMAIN);

/** A key of a Secret's or a ConfigMap's data. */
export const dataKey = z
  .string()
  .max(253)
  .regex(/^[-._a-zA-Z0-9]+$/);

export const timestamp = z.string().meta({ format: 'date-time' });

export function duration(atLeast: string): z.ZodString {
  return z
    .string()
    .max(32)
    .regex(DURATION)
    .meta(
      rules({
        rule: `duration(self) >= duration('${atLeast}')`,
        message: `must be a duration of at least ${atLeast}, such as 90s or 1h30m`,
      }),
    );
}

const conditionSchema = z.object({
  type: z
    .string()
    .describe(
      '`Ready`, `Reconciling`, `Stalled` or, on a Release, `Healthy`. `Reconciling` and `Stalled` are present only while they are true.',
    ),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z.string().describe('The cause, in one word.'),
  message: z.string().describe('The cause and the next step, for people.'),
  observedGeneration: z.number().int().optional().describe('The generation that the condition is about.'),
  lastTransitionTime: timestamp.describe('When `status` last changed.'),
});

export type Condition = z.infer<typeof conditionSchema>;

export const conditionsSchema = z
  .array(conditionSchema)
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
  .default([])
  .describe('As kstatus reads them.');

/** The path of a field of the `Ready` condition, for a printer column. */
export const ready = (field: string): string => `.status.conditions[?(@.type=="Ready")].${field}`;

export const objectRefSchema = z.object({
  apiVersion: z.string().describe('Its API version.'),
  kind: z.string().describe('Its kind.'),
  namespace: z.string().optional().describe('Its namespace, if its kind has one.'),
  name: z.string().describe('Its name.'),
});
