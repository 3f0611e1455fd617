import { Notifications, type Notification } from '@belay/api';
import type { Key } from '@belay/k8s';
import { testChart, TestRelease, type World } from '../harness';
import { isReported } from '../harness/releases';
import { createStrictly, TestObject } from '../harness/test-object';
import { startReceiver, type Received, type TestReceiver } from './receiver';

export class TestNotification extends TestObject<Notification> {
  reaches(reason: string, message: string | RegExp = ''): Promise<Notification> {
    return this.until(`${reason} ${String(message)}`, (live) => isReported(live, reason, message));
  }

  /** Waits until it follows no problem and no message waits. */
  settled(): Promise<Notification> {
    return this.until(
      'settled',
      ({ status }) => status.tracking?.problems.length === 0 && status.tracking.events.length === 0,
    );
  }
}

export interface Scene {
  namespace: string;
  receiver: TestReceiver;
  /** Makes a Notification of CloudEvents for the receiver's path `/<name>`, with a Secret of the same name. */
  notify(
    name: string,
    spec?: object,
    options?: { namespace?: string; data?: object; reason?: string },
  ): Promise<TestNotification>;
  secret(key: Key, stringData: object): Promise<unknown>;
  /** A Release whose chart fails to render while the value `error` is set, with that text. */
  release(name: string, values?: object, metadata?: object, spec?: object): Promise<TestRelease>;
  /** Waits for so many CloudEvents at `/<name>`, and returns all there as `<type> <name>`. */
  heard(name: string, count: number): Promise<string[]>;
}

export async function setScene(world: World): Promise<Scene> {
  const [namespace, receiver] = await Promise.all([world.namespace({ tenant: true }), startReceiver()]);
  const files = { 'templates/fail.yaml': '{{ with .Values.error }}{{ fail . }}{{ end }}' };
  const chart = await world.publish(await testChart({ files }));
  const secret: Scene['secret'] = ({ namespace, name }, stringData) =>
    world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, stringData });
  return {
    namespace,
    receiver,
    secret,
    async notify(name, spec, { namespace: home = namespace, data, reason = 'Active' } = {}) {
      const metadata = { namespace: home, name };
      await secret(metadata, { address: `${receiver.url}/${name}\n`, ...data });
      await createStrictly(world.client, Notifications, {
        metadata,
        spec: { format: 'CloudEvents', secretRef: { name }, ...spec },
      });
      const notification = new TestNotification(world.client, Notifications, metadata);
      await notification.reaches(reason);
      return notification;
    },
    release: (name, values, metadata, spec) =>
      TestRelease.create(world, { namespace, name, ...metadata }, { chart, values, ...spec }),
    heard: async (name, count) => (await receiver.untilAccepted(`/${name}`, count)).map(summaryOf),
  };
}

function summaryOf({ body }: Received): string {
  const { type, subject } = JSON.parse(body) as { type: string; subject: string };
  return `${type.replace('dev.belay.', '')} ${subject.split('/').at(-1)}`;
}
