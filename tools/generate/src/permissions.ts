import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'yaml';
import * as z from 'zod';
import { code, table } from './markdown';

const APPS = 'deploy/chart/apps';

const words = z.array(z.string()).min(1);
const permissionSchema = z.strictObject({
  reason: z.string().trim().min(1),
  scope: z.enum(['cluster', 'namespace']).default('cluster'),
  apiGroups: words,
  resources: words,
  resourceNames: words.optional(),
  verbs: words,
  when: z.string().optional(),
});
type ChartPermission = z.infer<typeof permissionSchema>;
const appSchema = z.object({ description: z.string(), rights: z.array(permissionSchema) });

export function permissionReference(): string {
  const introduction =
    'What the chart lets each app do. [Secure Belay](../security.md) says what that amounts to, and `apps.<name>.extraRules` adds to it.';
  return ['# Permissions', introduction, ...sections()].join('\n\n');
}

function sections(): string[] {
  const apps = readdirSync(APPS)
    .filter((file) => file.endsWith('.yaml'))
    .sort()
    .map(readApp);
  const isShared = (permission: ChartPermission): boolean =>
    apps.every(({ rights }) => rights.some((other) => isDeepStrictEqual(other, permission)));
  const shared = apps[0]?.rights.filter(isShared) ?? [];
  return [
    ...(shared.length > 0 ? ['## Every app', tableOf(shared)] : []),
    ...apps.flatMap(({ name, description, rights }) => {
      const own = rights.filter((permission) => !isShared(permission));
      return [`## ${code(name)}`, description, ...(own.length > 0 ? [tableOf(own)] : [])];
    }),
  ];
}

function readApp(file: string): z.infer<typeof appSchema> & { name: string } {
  const parsed = appSchema.safeParse(parse(readFileSync(join(APPS, file), 'utf8')));
  if (!parsed.success) throw new Error(`${join(APPS, file)} is wrong:\n${z.prettifyError(parsed.error)}`);
  return { name: basename(file, '.yaml'), ...parsed.data };
}

function tableOf(permissions: readonly ChartPermission[]): string {
  return table(['Resource', 'Verbs', 'Where', 'Why'], permissions.map(rowOf));
}

function rowOf({ reason, scope, apiGroups, resources, resourceNames, verbs, when }: ChartPermission): string[] {
  const qualified = apiGroups.flatMap((group) =>
    resources.map((path) => path.replace(/^[^/]+/, (resource) => (group ? `${resource}.${group}` : resource))),
  );
  const names = resourceNames?.map((name) => (name.includes('{{') ? 'the one that the values name' : code(name)));
  return [
    qualified.map(code).join(', ') + (names ? `: only ${names.join(', ')}` : ''),
    verbs.join(', '),
    scope === 'namespace' ? "Belay's namespace" : 'Everywhere',
    reason.replaceAll('\n', ' ') + (when ? ' Granted only if the values call for that.' : ''),
  ];
}
