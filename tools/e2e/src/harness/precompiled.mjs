// Usage: node --experimental-vm-modules precompiled.mjs CACHE_DIR BUNDLE [ARGUMENT...]
// Runs a bundle as `node BUNDLE` would, from V8's code cache. Compiling is a third of a start's CPU, a run has
// thousands of starts, and Node 20 has no NODE_COMPILE_CACHE.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import { SourceTextModule, SyntheticModule } from 'node:vm';

const [, cacheDir = ''] = process.argv.splice(1, 2);
await run(pathToFileURL(process.argv[1] ?? '').href);

/**
 * @param {string} url
 * @returns {Promise<SourceTextModule>}
 */
async function run(url) {
  const module = compile(url);
  await module.link(imported);
  await module.evaluate();
  return module;
}

/**
 * @param {string} url
 * @returns {SourceTextModule}
 */
function compile(url) {
  const path = fileURLToPath(url);
  // V8 checks only the length of the source, and refuses a cache that was made under other flags.
  const key = JSON.stringify([path, statSync(path).mtimeMs, cachedDataVersionTag()]);
  const cache = join(cacheDir, `${createHash('sha256').update(key).digest('hex')}.v8`);
  const source = readFileSync(path, 'utf8');
  /** @type {import('node:vm').SourceTextModuleOptions} */
  const options = {
    identifier: url,
    initializeImportMeta: (meta) => void (meta.url = url),
    importModuleDynamically: (specifier) => (specifier.startsWith('file:') ? run(specifier) : imported(specifier)),
  };
  // Under Node 20 a module from the cache cannot call import(), which is all that the entry point does.
  if (path.endsWith('launch.mjs')) return new SourceTextModule(source, options);
  if (existsSync(cache)) return new SourceTextModule(source, { ...options, cachedData: readFileSync(cache) });

  // A module's cache can be made only before it runs, when V8 would have compiled none of its functions.
  setFlagsFromString('--no-lazy');
  const module = /** @type {SourceTextModule & { createCachedData(): Buffer }} */ (
    new SourceTextModule(source, options)
  );
  setFlagsFromString('--lazy');
  // The file is renamed into place, because another process may be reading it.
  writeFileSync(`${cache}.${process.pid}`, module.createCachedData());
  renameSync(`${cache}.${process.pid}`, cache);
  return module;
}

/**
 * @param {string} specifier One of Node's own modules, since a bundle imports no other.
 * @returns {Promise<SyntheticModule>}
 */
async function imported(specifier) {
  /** @type {unknown} */
  const namespace = await import(specifier);
  const exported = Object.entries(/** @type {object} */ (namespace));
  const names = exported.map(([name]) => name);
  const module = new SyntheticModule(names, () => exported.forEach(([name, value]) => module.setExport(name, value)));
  await module.link(imported);
  await module.evaluate();
  return module;
}
