// How many status writes an app makes depends on the machine: it skips a state that is soon over, and rewords one that
// lasts. So a status write is known by what it reports, and not by how many came before it.
import * as z from 'zod';

/** The apps send merge patches, which hold only what changes. */
const patchSchema = z.object({
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), reason: z.string() })).optional(),
    rollout: z.object({ updating: z.array(z.object({ name: z.string() })).nullish() }).nullish(),
    sender: z.string().nullish(),
    lastDelivery: z.unknown().optional(),
    tracking: z.object({ problems: z.array(z.object({ end: z.unknown().optional() })).optional() }).optional(),
  }),
});

const DETAILS = 'Details';
/** These are made once for each message. */
const [SENDING, SENT] = ['Sending', 'Sent'];

/** As in `Deployed`, a reason of `Ready`, or `Updating-canary`, a place in a rollout. */
export function reportOf(patch: unknown): string {
  const { conditions, rollout, sender, lastDelivery, tracking } = patchSchema.safeParse(patch).data?.status ?? {};
  if (lastDelivery) return SENT;
  if (sender) return SENDING;
  if (tracking?.problems?.length) return tracking.problems.some(({ end }) => end) ? 'ProblemEnded' : 'ProblemFound';
  if (rollout?.updating?.length) return ['Updating', ...rollout.updating.map(({ name }) => name)].join('-');
  return conditions?.find(({ type }) => type === 'Ready')?.reason ?? DETAILS;
}

/** Whether every run that is slow enough makes this status write. The others only add to one that it does make. */
export function isCertain(report: string, occurrence: number): boolean {
  return report !== DETAILS && (occurrence === 1 || report === SENDING || report === SENT);
}
