import { helmTasks } from '@belay/helm';
import { inputTasks } from '@belay/inputs';

/** What the deployer's worker threads can run. */
export const tasks = { ...helmTasks, ...inputTasks };
