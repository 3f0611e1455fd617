import { ACCEPT_ANNOTATION, Releases, RETRY_ANNOTATION, STOP_HOOKS_ANNOTATION, type Release } from '@belay/api';
import { describeObject } from '@belay/helm';
import { isTerminating, withMetadata, type ObjectRef } from '@belay/k8s';
import { describeOwner } from '@belay/releases';
import { ifReadable, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { describeOutage, findBelay } from '../read/liveness';
import { notFound } from '../read/releases';
import { hasCurrentStatus, summarizeRelease, writerOf } from '../status/summary';
import { say, warn, withProgress } from '../terminal/output';

type Options = ClusterOptions & { belayNamespace: string };

/** One small change to a Release. It is made to the live object, so whatever else is on that stays. */
interface Steering {
  verb: string;
  description: string;
  purpose: string;
  change(live: Release): Release | undefined;
  /** Ends a sentence that starts with the Release, as it was before. */
  outcome(before: Release, isWritten: boolean): string;
}

const STEERINGS: Steering[] = [
  {
    verb: 'retry',
    description:
      'try a failed install, upgrade or uninstall again now, and start its back-off afresh; accept a missing optional source of values, or new content under the deployed chart version; stop a hook that is still running',
    purpose: 'After fixing what made it fail',
    change(live) {
      const held = live.status.heldInputs ?? [];
      const annotations = {
        ...live.metadata.annotations,
        [RETRY_ANNOTATION]: new Date().toISOString(),
        ...(stoppableHook(live) && { [STOP_HOOKS_ANNOTATION]: String(live.status.revision) }),
        ...(held.length > 0 && { [ACCEPT_ANNOTATION]: held.map(({ id }) => id).join(',') }),
      };
      return withMetadata(live, { annotations });
    },
    outcome(before) {
      const { state, suspended, deleting } = summarizeRelease(before);
      const held = before.status.heldInputs ?? [];
      const hook = stoppableHook(before);
      const accepted =
        held.map(({ change }) => ` This accepts that ${change}.`).join('') +
        (hook ? ` This stops its hook ${describeObject(hook)}, if that is still running.` : '');
      if (suspended && !deleting) return `is suspended: it is tried afresh once it is resumed.${accepted}`;
      const { cause, differingCrds } = before.status;
      if (state === 'ready' && (differingCrds || cause?.type === 'CrdConflict'))
        return 'will have its CRDs checked again now.';
      if (state === 'ready' && held.length === 0) return 'is in sync: there is nothing to try again.';
      return `will be tried again now.${accepted}`;
    },
  },
  {
    verb: 'suspend',
    description: 'start no deploy and no repair of a Release; it keeps its Helm release',
    purpose: 'Before working on it by hand',
    change: (live) => ({ ...live, spec: { ...live.spec, suspend: true } }),
    outcome(before, isWritten) {
      const { deleting, state } = summarizeRelease(before);
      if (deleting) return 'is suspended, but its deletion goes on.';
      if (!isWritten) return 'was already suspended.';
      const { cause } = before.status;
      const isProgressing =
        state === 'working' && hasCurrentStatus(before) && !cause?.isForeign && cause?.type !== 'RepairPending';
      return isProgressing ? 'is suspended. The operation that is running is left to finish.' : 'is suspended.';
    },
  },
  {
    verb: 'resume',
    description: 'end the suspension of a Release',
    purpose: 'Deploy what was held back',
    // Removed, not set to false, so that a tool that applies the Release owns no field that it did not write.
    change: (live) => ({ ...live, spec: { ...live.spec, suspend: undefined } }),
    outcome: ({ spec }) => (spec.suspend ? 'is resumed.' : 'was not suspended.'),
  },
];

/** Only a hook of Belay's own revisions is ever stopped, and an uninstall's only by `skipHooks`. */
function stoppableHook(release: Release): ObjectRef | undefined {
  const { cause } = release.status;
  const isHook = cause?.type === 'HookRunning' || cause?.type === 'HookFailed';
  return isHook && !isTerminating(release) && !cause.isForeign ? cause.object : undefined;
}

export function addSteering(program: BelayCommand): void {
  for (const steering of STEERINGS) {
    program
      .command(steering.verb)
      .description(steering.description)
      .releaseArgument('<name>', 'the Release')
      .namespaceFlag()
      .belayNamespaceFlag()
      .examples({ [steering.purpose]: `belay ${steering.verb} web -n shop` })
      .clusterAction((session, name: string, options: Options) => steer(session, name, options, steering));
  }
}

async function steer(session: Session, name: string, options: Options, steering: Steering): Promise<void> {
  const { client, namespace } = session;
  const key = { namespace, name };
  const [release, liveness] = await withProgress('Reading the cluster', () =>
    Promise.all([client.get(Releases, key), ifReadable(findBelay(client, options.belayNamespace))]),
  );
  if (!release) throw await notFound(session, key);

  let before = release;
  const { outcome } = await client.patch(Releases, release, (live) => {
    before = live;
    return steering.change(live);
  });
  const summary = summarizeRelease(before);
  if (outcome === 'gone') throw new Error(`${describeOwner(summary)} was deleted meanwhile. Nothing was changed.`);
  say(`${describeOwner(summary)} ${steering.outcome(before, outcome === 'written')}`);
  const outage = describeOutage(liveness, [writerOf(summary)]);
  if (outage) warn(`${outage} The change is stored, and takes effect when it is back.`);
}
