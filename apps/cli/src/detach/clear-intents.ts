import { Ownerships } from '@belay/api';
import { withSpec } from '@belay/releases';
import { counted } from '../terminal/text';
import { changeEach, listIfServed, type DetachStep } from './step';

/**
 * An intent lets Belay uninstall a first install whose owner vanished without a finalizer. After a detach every owner
 * can vanish like that, and a Belay that came back would act on it.
 */
export const clearIntents: DetachStep = {
  doing: 'Clearing the intents of first installs',
  async run({ client }) {
    const records = (await listIfServed(client, Ownerships)) ?? [];
    const voided = await changeEach(records, async (record) => {
      const { outcome } = await client.patch(Ownerships, record, (live) => withSpec(live, { intent: undefined }));
      return outcome === 'written';
    });
    return voided > 0
      ? [`Made sure that ${counted(voided, 'unfinished first install')} will never be uninstalled.`]
      : [];
  },
};
