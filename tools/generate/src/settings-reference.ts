import { environmentSchema } from '@belay/controller';
import * as z from 'zod';
import { code, table } from './markdown';

export function settingsReference(): string {
  const rows = Object.entries(environmentSchema.shape).map(([name, schema]) => {
    const fallback = schema instanceof z.ZodPrefault ? code(String(schema.def.defaultValue)) : '';
    return [code(name), fallback, schema.unwrap().description ?? '', schema.description ?? ''];
  });
  return [
    '# Settings',
    'Each app reads these from its environment at start, and exits with status 2 if one is wrong. An empty variable counts as unset. The chart sets them from `settings`, in camel case: `retryMax` is `BELAY_RETRY_MAX`. [Credentials for NATS](events.md#connecting) have variables of their own.',
    table(['Variable', 'Default', 'Allowed', 'Meaning'], rows),
  ].join('\n\n');
}
