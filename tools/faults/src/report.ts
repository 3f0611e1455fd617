import { writeSync } from 'node:fs';
import type { Member } from './crew';
import type { World } from './harness';
import { describeWrite, isRenewal, runOf } from './record';

const TRAIL = 60;

/** Past the test runner, which would put a heading over each line. */
export function say(line: string): void {
  if (process.env.BELAY_FAULTS) writeSync(1, `${line}\n`);
}

export interface Failure {
  problems: string[];
  /** The arguments of `npm run faults` that replay it. */
  replay: string;
  /** What led up to it. */
  trail: string[];
}

export function describeFailure({ problems, replay, trail }: Failure): string {
  const lines = [...trail.map((line) => `  | ${line}`), ...problems.map((problem) => `  ${problem}`)];
  return [`FAILED ${replay}`, ...lines, `  To replay it: npm run faults -- ${replay}`].join('\n');
}

/** The last writes and log lines about a run, or about one Helm release of it, in the order of time. */
export function trailOf(world: World, crew: readonly Member[], namespace: string, release = ''): string[] {
  const writes = world.plane
    .writes()
    .filter((write) => !isRenewal(write) && runOf(write) === namespace && (write.name ?? '').includes(release));
  const logged = crew.flatMap((member) => member.log()).filter((line) => line.includes(`"${namespace}/${release}`));
  return [...writes.map(describeWrite), ...logged.map(describeLogLine)].sort().slice(-TRAIL);
}

function describeLogLine(line: string): string {
  const { time, replica, msg, reason, error } = JSON.parse(line) as Record<string, string | undefined>;
  const said = [msg, reason, error].filter(Boolean).join(': ');
  return `${new Date(time ?? 0).toISOString().slice(11, 23)} ${replica} says: ${said}`;
}
