// npm run bench [-- --help]
import { join } from 'node:path';
import { root } from '../build/esbuild.mjs';
import { setUp } from './steps.mjs';

await setUp(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'helm4', 'nats-server']);
const { load } = await import('../build/load.mjs');
await load(join(root, 'tools/bench/src/main.ts'));
