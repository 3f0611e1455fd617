import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Finds an app's bundle in a folder such as `dist/apps`. */
export function bundleOf(appsDir: string, name: string): string {
  const bundle = join(appsDir, name, 'main.mjs');
  if (!existsSync(bundle)) throw new Error(`The ${name} app is not built: ${bundle} is missing. Run npm run build.`);
  return bundle;
}
