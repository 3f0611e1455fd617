import { readFileSync } from 'node:fs';
import * as z from 'zod';

/** Linux reports CPU time in hundredths of a second on every architecture. */
const TICK = 10;

const numbers = z.array(z.coerce.number());

/** In milliseconds. `children` counts those that have ended, which for an app is every helm that it has run. */
export function cpuOf(pid: number | undefined): { own: number; children: number } {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  // The name, in parentheses, may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [user = 0, system = 0, childUser = 0, childSystem = 0] = numbers.parse(fields.slice(11, 15));
  return { own: (user + system) * TICK, children: (childUser + childSystem) * TICK };
}

/** Resident memory in MB: now, and the most since the process began. */
export function memoryOf(pid: number | undefined): { now: number; peak: number } {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const field = (name: string): number =>
    (z.coerce.number().parse(new RegExp(`^${name}:\\s+(\\d+) kB`, 'm').exec(status)?.[1]) * 1024) / 1e6;
  return { now: field('VmRSS'), peak: field('VmHWM') };
}

export function childrenOf(pid: number | undefined): number[] {
  return numbers.parse(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean));
}

/** Our own children that run this program. */
export function childrenRunning(program: string): number[] {
  const commandOf = (pid: number): string => readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0')[0] ?? '';
  return childrenOf(process.pid).filter((pid) => commandOf(pid).endsWith(`/${program}`));
}
