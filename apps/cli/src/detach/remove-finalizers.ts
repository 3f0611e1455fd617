import { GROUP } from '@belay/api';
import { metadataOnly, withMetadata, type Kind } from '@belay/k8s';
import { counted } from '../terminal/text';
import { changeEach, listIfServed, type DetachStep } from './step';

const isBelays = (finalizer: string): boolean => finalizer.startsWith(`${GROUP}/`);

/** Takes Belay's finalizers, and no other, off every object of a kind. */
export function removeFinalizers(whole: Kind): DetachStep {
  // Only metadata is read, because the finalizers must also come off an object whose spec this program cannot parse.
  const kind = metadataOnly(whole);
  return {
    doing: `Removing Belay's finalizers from ${kind.kind}s`,
    async run({ client }) {
      const objects = (await listIfServed(client, kind)) ?? [];
      const removed = await changeEach(objects, async (object) => {
        const { outcome } = await client.patch(kind, object, (live) => {
          const { finalizers = [] } = live.metadata;
          return finalizers.some(isBelays)
            ? withMetadata(live, { finalizers: finalizers.filter((name) => !isBelays(name)) })
            : undefined;
        });
        return outcome === 'written';
      });
      return removed > 0 ? [`Removed Belay's finalizers from ${counted(removed, kind.kind)}.`] : [];
    },
  };
}
