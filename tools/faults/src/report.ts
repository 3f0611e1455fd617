import { writeSync } from 'node:fs';
import * as z from 'zod';
import type { Member } from './crew';
import type { AuditedWrite, World } from './harness';
import { describeWrite, isRenewal, runOf } from './record';

const TRAIL = 60;
const AFTERMATH = 10;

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
  const lines = [
    ...excerpt(trail, problems).map((line) => `  | ${line}`),
    ...problems.map((problem) => `  ${problem}`),
  ];
  return [`FAILED ${replay}`, ...lines, `  To replay it: ${commandFor(replay)}`].join('\n');
}

/** Up to just after the first problem, if that has a time: in a storm it can be long before the end. */
function excerpt(trail: readonly string[], problems: readonly string[]): string[] {
  const time = /: at (\d\d:\S+)/.exec(problems[0] ?? '')?.[1];
  const place = time === undefined ? -1 : trail.findIndex((line) => line >= time);
  return trail.slice(0, place < 0 ? undefined : place + AFTERMATH).slice(-TRAIL);
}

export function commandFor(replay: string): string {
  return `npm run faults -- ${replay}`;
}

/** The writes and log lines about a run, or about one Helm release of it, in the order of time. */
export function trailOf(world: World, crew: readonly Member[], namespace: string, release = ''): string[] {
  const logs = crew.flatMap((member) => member.logs());
  return toTrail({ writes: world.plane.writes(), logs }, namespace, release);
}

const text = z.string().optional().catch(undefined);
const saidSchema = z.object({
  time: z.string(),
  level: z.string(),
  replica: z.string(),
  msg: z.string(),
  reason: text,
  error: text,
  release: text,
  storage: text,
  key: text,
});
type Said = z.infer<typeof saidSchema>;

export function toTrail(
  { writes, logs }: { writes: readonly AuditedWrite[]; logs: readonly unknown[] },
  namespace: string,
  release: string,
): string[] {
  const written = writes.filter(
    (write) => !isRenewal(write) && runOf(write) === namespace && (write.name ?? '').includes(release),
  );
  const said = logs.flatMap((line) => saidSchema.safeParse(line).data ?? []);
  const subjectsOf = (line: Said): string[] => [line.release, line.storage, line.key].flatMap((each) => each ?? []);
  const about = said.filter((line) => subjectsOf(line).some((each) => each.startsWith(`${namespace}/${release}`)));

  // A starved replica can lose its Lease. That is a second fault, which a replay will not have.
  const times = [...written, ...about].map(({ time }) => time).sort();
  const isMeanwhile = ({ time }: Said): boolean => time >= (times[0] ?? '') && time <= (times.at(-1) ?? '');
  const lapses = said.filter((line) => line.level === 'warn' && line.msg.includes('Lease') && isMeanwhile(line));

  const told = [...withoutRepeats(about), ...lapses];
  return [
    ...written.map((write) => ({ time: write.time, line: describeWrite(write) })),
    ...told.map((each) => ({ time: each.time, line: `${each.time.slice(11, 23)} ${wordsOf(each)}` })),
  ]
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .map(({ line }) => line);
}

/** A replica that waits says so every second, which would push the fault off the trail. */
function withoutRepeats(lines: readonly Said[]): Said[] {
  const words = lines.map(wordsOf);
  return lines.filter((_, index) => words[index] !== words[index - 1]);
}

function wordsOf({ replica, msg, reason, error }: Said): string {
  return `${replica} says: ${[msg, reason, error].filter(Boolean).join(': ')}`;
}
