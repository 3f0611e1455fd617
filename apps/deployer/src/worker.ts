// The entry point of the worker threads, which is bundled as worker.mjs beside main.mjs.
import { serveTasks } from '@belay/k8s';
import { tasks } from './tasks';

serveTasks(tasks);
