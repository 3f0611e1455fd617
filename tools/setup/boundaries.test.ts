import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchWorkspace } from './scratch';

// Without Nx's project graph, ESLint skips the boundary rule and passes. So this runs the real script.
test('npm run lint lets an app import a lib, and lets nothing import an app', { timeout: 180_000 }, async () => {
  const project = (folder: string, source: string) => {
    const [kind, name] = folder.split('/');
    const [projectType, tag] = kind === 'apps' ? ['application', 'app'] : ['library', 'lib'];
    return { [`${folder}/project.json`]: { name, projectType, tags: [tag] }, [`${folder}/src/index.ts`]: source };
  };
  const paths = { '@belay/app': ['./apps/app/src/index.ts'], '@belay/lib': ['./libs/lib/src/index.ts'] };
  const cwd = scratchWorkspace({
    copy: ['package.json', 'nx.json', 'eslint.config.mjs', 'tsconfig.json', 'tools/build/project.json', '.gitignore'],
    link: ['node_modules'],
    files: {
      'tsconfig.base.json': { compilerOptions: { strict: true, module: 'esnext', moduleResolution: 'bundler', paths } },
      ...project('libs/lib', 'export const lib = 1;'),
      ...project('apps/app', "export { lib as app } from '@belay/lib';"),
      ...project('apps/by-alias', "export { app } from '@belay/app';"),
      ...project('apps/by-path', "export { app } from '../../app/src/index';"),
      ...project('libs/upward', "export { app } from '@belay/app';"),
    },
  });
  const { all, exitCode } = await execa('npm', ['run', 'lint'], { cwd, all: true, reject: false });
  const output = stripVTControlCharacters(all);
  const refused = [...output.matchAll(/(\w+\/[\w-]+)\/src\/index\.ts\n.* error .*@nx\/enforce-module-boundaries/g)];
  expect(
    refused.map(([, folder]) => folder),
    output,
  ).toEqual(['apps/by-alias', 'apps/by-path', 'libs/upward']);
  expect(exitCode).toBe(1);
});
