// npm run demo
import { join } from 'node:path';
import { root } from '../build/esbuild.mjs';
import { setUp } from './steps.mjs';

await setUp(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'helm', 'nats-server']);
const { load } = await import('../build/load.mjs');
await load(join(root, 'tools/demo/src/main.ts'));
