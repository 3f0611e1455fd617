import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchWorkspace } from './scratch';

// Without Nx's project graph, ESLint skips the boundary rule and passes. So this runs the real script.
test(
  'npm run lint refuses an import of an app, of a higher or equal layer, and of the sandbox',
  { timeout: 180_000 },
  async () => {
    const project = (folder: string, source: string) => {
      const [kind, name] = folder.split('/');
      const [projectType, tags] = kind === 'apps' ? ['application', ['app']] : ['library', ['lib', `lib:${name}`]];
      return { [`${folder}/project.json`]: { name, projectType, tags }, [`${folder}/src/index.ts`]: source };
    };
    const paths = Object.fromEntries(
      ['apps/app', 'libs/k8s', 'libs/helm', 'libs/sandbox'].map((folder) => [
        `@belay/${folder.slice(5)}`,
        [`./${folder}/src/index.ts`],
      ]),
    );
    const cwd = scratchWorkspace({
      copy: ['package.json', 'nx.json', 'eslint.config.mjs', 'tsconfig.json', 'tools/build/project.json', '.gitignore'],
      link: ['node_modules'],
      files: {
        'tsconfig.base.json': {
          compilerOptions: { strict: true, module: 'esnext', moduleResolution: 'bundler', paths },
        },
        ...project('libs/k8s', 'export const lib = 1;'),
        ...project('libs/helm', "export { lib } from '@belay/k8s';"),
        ...project('libs/sandbox', "export { lib } from '@belay/helm';"),
        ...project('libs/flux', "export { lib } from '@belay/helm';"),
        ...project('libs/values', "export { lib } from '@belay/helm';"),
        ...project('apps/app', "export { lib as app } from '@belay/k8s';"),
        ...project('apps/sandboxed', "export { lib } from '@belay/sandbox';"),
        ...project('apps/by-alias', "export { app } from '@belay/app';"),
        ...project('apps/by-path', "export { app } from '../../app/src/index';"),
        ...project('libs/upward', "export { app } from '@belay/app';"),
      },
    });
    const { all, exitCode } = await execa('npm', ['run', 'lint'], { cwd, all: true, reject: false });
    const output = stripVTControlCharacters(all);
    const refused = [
      ...output.matchAll(/(\w+\/[\w-]+)\/src\/index\.ts\n.* error .*(?:module-boundaries|restricted-imports)/g),
    ];
    expect(
      refused.map(([, folder]) => folder),
      output,
    ).toEqual(['apps/by-alias', 'apps/by-path', 'apps/sandboxed', 'libs/flux', 'libs/upward', 'libs/values']);
    expect(exitCode).toBe(1);
  },
);
