import { formatKey, type AnyObject, type Key } from '@belay/k8s';
import { describeScope, listVisible, type Session } from '../cluster';
import { fail, note, warn, type Format } from '../terminal/output';
import { findApplier, HELM_RELEASE_TYPE } from './apply/applier';
import { commitsFor } from './apply/commits';
import { fluxObjectOf, isSuspendedByMigrate, withAccount } from './apply/objects';
import { convertLive, WholeHelmReleases } from './live';
import { convertPlain, type PlainOptions } from './plain/convert';
import { printConversions, reportOn } from './print';

type PrintOptions = PlainOptions & { output?: Format };

/** Prints the Release for the HelmRelease or the Helm release of this name, or without one for every HelmRelease. */
export async function printLive(session: Session, name: string | undefined, options: PrintOptions): Promise<void> {
  const { client, namespace, scope } = session;
  if (name === undefined) {
    const all = (await client.listIfServed(WholeHelmReleases, { namespace: scope })) ?? [];
    if (all.length === 0) throw new Error(`There is no HelmRelease in ${describeScope(session)}.`);
    return printHelmReleases(session, all, options);
  }
  const helmRelease = await client.get(WholeHelmReleases, { namespace, name });
  if (!helmRelease) return printPlain(session, { namespace, name }, options);
  if (options.repo) throw new Error(`${name} is a HelmRelease, which names its own source. Leave --repo out.`);
  return printHelmReleases(session, [helmRelease], options);
}

async function printHelmReleases(session: Session, given: AnyObject[], options: PrintOptions): Promise<void> {
  const conversions = [];
  let all: AnyObject[] | undefined;
  for (const whole of given) {
    const { parsed: helmRelease, dependsOn: dependencies } = fluxObjectOf(whole);
    const key = formatKey(whole.metadata);
    const conversion = await convertLive(session.client, whole);
    if (isSuspendedByMigrate(helmRelease)) delete conversion.release.spec.suspend;
    const applier = await findApplier(session.client, whole, HELM_RELEASE_TYPE);
    if (applier?.mayFillInSecrets && !options.showSecrets) {
      // Nothing tells which parts are secret, and a Release without its values would do harm if it were applied.
      fail(
        `HelmRelease ${key} is not printed, because ${applier.name} may have filled in the content of Secrets. Convert its file with -f, or add --show-secrets.`,
      );
    } else {
      conversions.push({ ...conversion, release: withAccount(conversion.release, options.serviceAccount) });
      reportOn(`HelmRelease ${key}`, conversion);
    }

    if (!applier) continue;
    all ??= await listVisible(session, WholeHelmReleases);
    const dependents = all.flatMap((each) =>
      fluxObjectOf(each).dependsOn.includes(key) ? formatKey(each.metadata) : [],
    );
    const facts = { helmRelease, applier, dependents, dependencies };
    for (const line of commitsFor(facts, session.run)) note(line);
  }
  if (conversions.length > 0) printConversions(conversions, options.output);
}

async function printPlain(session: Session, key: Required<Key>, options: PrintOptions): Promise<void> {
  const { release, sources, warnings } = await convertPlain(session, key, options);
  const hidden = options.showSecrets ? undefined : sources.find(({ kind }) => kind === 'Secret');
  const shown = sources.filter((source) => source !== hidden).map(withReadableData);
  printConversions([{ release, sources: shown, losses: [] }], options.output);
  for (const warning of warnings) warn(warning);
  if (hidden)
    warn(
      `The values may hold secrets, so Secret ${formatKey(hidden.metadata)}, which the Release needs, is left out. --show-secrets prints it, and --apply creates it.`,
    );
}

function withReadableData({ data, ...object }: { data?: Record<string, string> }): object {
  if (!data) return object;
  const entries = Object.entries(data).map(([key, text]) => [key, Buffer.from(text, 'base64').toString()] as const);
  return { ...object, stringData: Object.fromEntries(entries) };
}
