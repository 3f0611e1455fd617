import { writeSync } from 'node:fs';
import * as z from 'zod';
import type { AppPod } from './pods';
import type { AuditedWrite } from './harness';
import { describeWrite, isRenewal, runOf, type Observer } from './evidence';

const TRACE_LINES = 60;
const LINES_AFTER_PROBLEM = 10;

/** Prints straight to stdout, because the test runner would put a heading over each line. */
export function print(line: string): void {
  if (process.env.BELAY_FAULTS) writeSync(1, `${line}\n`);
}

export interface FailedRun {
  problems: string[];
  /** The arguments of `npm run faults` that replay it. */
  replay: string;
  /** The writes and log lines that led up to the failure. */
  trace: string[];
}

export function describeFailure({ problems, replay, trace }: FailedRun): string {
  const lines = [
    ...excerpt(trace, problems).map((line) => `  | ${line}`),
    ...problems.map((problem) => `  ${problem}`),
  ];
  return [`FAILED ${replay}`, ...lines, `  To replay it: ${commandFor(replay)}`].join('\n');
}

/**
 * Cuts the trace just after the first problem, if that has a time, because a random fault run goes on long after it.
 */
function excerpt(trace: readonly string[], problems: readonly string[]): string[] {
  const time = /: at (\d\d:\S+)/.exec(problems[0] ?? '')?.[1];
  const place = time === undefined ? -1 : trace.findIndex((line) => line >= time);
  return trace.slice(0, place < 0 ? undefined : place + LINES_AFTER_PROBLEM).slice(-TRACE_LINES);
}

export function commandFor(replay: string): string {
  return `npm run faults -- ${replay}`;
}

/** The writes and log lines about a run, or about one Helm release of it, in the order of time. */
export function traceOf(observer: Observer, pods: readonly AppPod[], namespace: string, release = ''): string[] {
  const logs = pods.flatMap((pod) => pod.logs());
  return toTrace({ writes: observer.writes(), logs }, namespace, release);
}

const text = z.string().optional().catch(undefined);
const loggedSchema = z.object({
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
type LoggedLine = z.infer<typeof loggedSchema>;

export function toTrace(
  { writes, logs }: { writes: readonly AuditedWrite[]; logs: readonly unknown[] },
  namespace: string,
  release: string,
): string[] {
  const written = writes.filter(
    (write) => !isRenewal(write) && runOf(write) === namespace && (write.name ?? '').includes(release),
  );
  const logged = logs.flatMap((line) => loggedSchema.safeParse(line).data ?? []);
  const subjectsOf = (line: LoggedLine): string[] =>
    [line.release, line.storage, line.key].flatMap((each) => each ?? []);
  const about = logged.filter((line) => subjectsOf(line).some((each) => each.startsWith(`${namespace}/${release}`)));

  // A starved replica can lose its Lease. That is a second fault, which a replay will not have.
  const times = [...written, ...about].map(({ time }) => time).sort();
  const isMeanwhile = ({ time }: LoggedLine): boolean => time >= (times[0] ?? '') && time <= (times.at(-1) ?? '');
  const lapses = logged.filter((line) => line.level === 'warn' && line.msg.includes('Lease') && isMeanwhile(line));

  const told = [...withoutRepeats(about), ...lapses];
  return [
    ...written.map((write) => ({ time: write.time, line: describeWrite(write) })),
    ...told.map((each) => ({ time: each.time, line: `${each.time.slice(11, 23)} ${describeLine(each)}` })),
  ]
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .map(({ line }) => line);
}

/** A waiting replica logs the same line every second, which would push the fault out of the excerpt. */
function withoutRepeats(lines: readonly LoggedLine[]): LoggedLine[] {
  const words = lines.map(describeLine);
  return lines.filter((_, index) => words[index] !== words[index - 1]);
}

function describeLine({ replica, msg, reason, error }: LoggedLine): string {
  return `${replica} says: ${[msg, reason, error].filter(Boolean).join(': ')}`;
}
