import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMaps } from '@belay/k8s';
import { BELAY_NAMESPACE, createNamespace } from '@belay/sandbox';
import { execa } from 'execa';
import { parse } from 'yaml';
import * as z from 'zod';
import { Belay } from '../belay';
import { packageFolder, type BenchCluster } from '../cluster';
import { using } from '../contender';
import { digits, median, timed, type Figure } from '../figure';
import { prepareHelm, startBareHelm } from '../helm';

const SAMPLES = 3;
/** Lets what follows an upgrade, such as the check of its health, end before the next is timed. */
const PAUSE = 2000;
const RELEASE = { namespace: 'large', name: 'large' };

/** Only the metadata of writes is logged, which costs both API servers little. */
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete'] }],
};

const auditSchema = z.object({
  requestURI: z.string(),
  userAgent: z.string().default(''),
  objectRef: z.object({ resource: z.string(), name: z.string() }).partial().default({}),
});
const documentSchema = z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({ name: z.string() }) });

/** One tool's cluster, and how it deploys the chart with the value set to a round's number. */
interface Side {
  cluster: BenchCluster;
  auditLog: string;
  userAgent: RegExp;
  prepare: (round: number) => Promise<() => Promise<unknown>>;
}

/** Upgrades that change one value of a chart. Its cluster-wide objects exist only once, so helm has a cluster of its own. */
export function measureLargeChart(dir: string, folder: string, value: string): Promise<Figure[]> {
  mkdirSync(dir, { recursive: true });
  const policy = join(dir, 'audit-policy.json');
  writeFileSync(policy, JSON.stringify(AUDIT_POLICY));
  const [ourLog, theirLog] = [join(dir, 'belay.audit'), join(dir, 'helm.audit')];
  const audited = (log: string): string[] => [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`];

  return using(Belay.start(join(dir, 'belay'), { flags: audited(ourLog) }), (belay) =>
    using(startBareHelm(join(dir, 'helm'), audited(theirLog)), async (helm) => {
      const { file, archive } = await packageFolder(helm.cluster, folder);
      for (const { cluster } of [belay, helm]) await createNamespace(cluster.client, RELEASE.namespace);
      // Only a Release in Belay's own namespace may deploy a chart's cluster-wide objects.
      const metadata = { namespace: BELAY_NAMESPACE, name: RELEASE.name };
      const binaryData = { 'chart.tgz': archive.toString('base64') };
      await belay.cluster.client.create(ConfigMaps, { metadata, binaryData });
      const apply = (round: number): Promise<number> =>
        belay.apply(metadata, round, {
          chart: { configMapRef: { name: metadata.name } },
          targetNamespace: RELEASE.namespace,
          values: value.split('.').reduceRight((inner: unknown, field) => ({ [field]: inner }), round),
        });

      const [ours, theirs] = await upgradeInTurns([
        {
          cluster: belay.cluster,
          auditLog: ourLog,
          userAgent: /^belay-/,
          prepare: (round) => Promise.resolve(async () => belay.ready(metadata, await apply(round))),
        },
        {
          cluster: helm.cluster,
          auditLog: theirLog,
          userAgent: /^helm/i,
          prepare: (round) => prepareHelm(helm.cluster, RELEASE, { chart: file, set: `${value}=${round}` }),
        },
      ]);
      const subject = `An upgrade of ${basename(folder)} that changes one value`;
      const [ms, bare] = [median(ours.times), median(theirs.times)];
      return [
        {
          measure: `${subject}: time, against bare helm`,
          value: ms / bare,
          unit: '×',
          target: { atMost: 0.7 },
          detail: `${digits(ms)} ms against ${digits(bare)} ms`,
        },
        {
          measure: `${subject}: writes to unchanged objects`,
          value: ours.writes,
          unit: '',
          target: { atMost: 0 },
          detail: `${ours.unchanged} objects are unchanged, and helm makes ${theirs.writes} such writes`,
        },
      ];
    }),
  );
}

/** `writes` is the most that one upgrade made to the `unchanged` objects. */
interface Upgrades {
  times: number[];
  writes: number;
  unchanged: number;
}

async function upgradeInTurns([ours, theirs]: [Side, Side]): Promise<[Upgrades, Upgrades]> {
  const none = (): Upgrades => ({ times: [], writes: 0, unchanged: 0 });
  const results: [Upgrades, Upgrades] = [none(), none()];
  for (const side of [ours, theirs]) await timed(await side.prepare(1));
  await sleep(PAUSE);
  for (let round = 2; round <= SAMPLES + 1; round++) {
    await upgrade(ours, round, results[0]);
    await upgrade(theirs, round, results[1]);
  }
  return results;
}

async function upgrade(
  { cluster, auditLog, userAgent, prepare }: Side,
  round: number,
  result: Upgrades,
): Promise<void> {
  const lines = (): string[] => readFileSync(auditLog, 'utf8').split('\n').slice(0, -1);
  const from = lines().length;
  result.times.push(await timed(await prepare(round)));
  await sleep(PAUSE);
  const written = lines()
    .slice(from)
    .map((line) => auditSchema.parse(JSON.parse(line)))
    .filter((each) => userAgent.test(each.userAgent) && !/[?&]dryRun=/.test(each.requestURI))
    .map(({ objectRef }) => `${objectRef.resource}/${objectRef.name}`);
  const { changed, unchanged } = await compareRevisions(cluster, round);
  // This also shows that the audit log names the objects as the manifest does.
  if (!written.some((id) => changed.has(id)))
    throw new Error('The value changes no object. Name another with --value.');
  result.writes = Math.max(result.writes, written.filter((id) => unchanged.has(id)).length);
  result.unchanged = unchanged.size;
}

/** Divides the objects of a revision's manifest, as `resource/name`, by whether the one before has the same text. */
async function compareRevisions(
  { programs, env, client }: BenchCluster,
  revision: number,
): Promise<Record<'changed' | 'unchanged', Set<string>>> {
  const documentsOf = async (number: number): Promise<string[]> => {
    const args = ['get', 'manifest', RELEASE.name, `-n=${RELEASE.namespace}`, `--revision=${number}`];
    return (await execa(programs.helm4, args, { env, extendEnv: false })).stdout.split(/^---$/m);
  };
  const before = new Set(await documentsOf(revision - 1));
  const objects = { changed: new Set<string>(), unchanged: new Set<string>() };
  for (const text of await documentsOf(revision)) {
    const object = documentSchema.safeParse(parse(text, { uniqueKeys: false })).data;
    const kind = object && (await client.discover(object.apiVersion, object.kind));
    if (kind) objects[before.has(text) ? 'unchanged' : 'changed'].add(`${kind.plural}/${object.metadata.name}`);
  }
  return objects;
}
