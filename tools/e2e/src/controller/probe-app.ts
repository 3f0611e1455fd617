// An app that does what the ConfigMaps of the namespace WORK tell it to, and logs what it sees.
import { once } from 'node:events';
import { done, runApp } from '@belay/controller';
import { ConfigMaps, metadataOnly } from '@belay/k8s';

const { APP = 'probe', WORK: namespace, FAULT } = process.env;

await runApp(APP, (app) => {
  const { log, replicas } = app;
  if (FAULT === 'start') throw new Error('helm is not on PATH. Install it, or set BELAY_HELM.');
  if (FAULT === 'no-crd') {
    app.watch({ ...metadataOnly(ConfigMaps), apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets' });
  }

  const orders = app.watch(ConfigMaps, { namespace });
  const ordersOf = (name: string): Record<string, string> => orders.cached({ namespace, name })?.data ?? {};
  const whileHeld = (name: string, field: string, signal: AbortSignal): Promise<unknown> =>
    new Promise((resolve) => {
      const check = (): void => void ((signal.aborted || !ordersOf(name)[field]) && resolve(undefined));
      orders.onChange(check);
      signal.addEventListener('abort', check);
      check();
    });

  let tenure: AbortSignal | undefined;
  const queue = app.queue({
    name: 'orders',
    keys: () => orders.all().map(({ metadata }) => metadata.name),
    async reconcile(name, context) {
      const { ask, fail, crash } = ordersOf(name);
      tenure = replicas.tenure();
      context.log.info({ held: !tenure.aborted, ask, alive: ask && (await replicas.isAlive(ask)) }, 'reconciled');
      if (fail) throw new Error(fail);
      if (crash) void Promise.reject(new Error(crash));
      await whileHeld(name, 'hold', context.signal);
      const { publish } = ordersOf(name);
      const uid = orders.cached({ namespace, name })?.metadata.uid;
      if (publish && uid) {
        const object = { kind: 'ConfigMap', namespace, name, uid };
        app.events.publish({ type: 'release.failed', apiVersion: 'v1', object, reason: 'Told', message: publish });
      }
      return done;
    },
  });
  orders.onChange(({ object }) => queue.add(object.metadata.name));
  replicas.onExpired((peer) => log.info({ peer }, 'expired'));

  app.onDrain(async (deadline) => {
    log.info({}, 'drain');
    if (FAULT === 'stuck-drain') await once(process, 'never');
    await whileHeld('drain', 'drain', deadline);
    log.info({ held: !replicas.tenure().aborted, cutShort: deadline.aborted }, 'drained');
  });
  process.on('SIGUSR2', () => {
    const held = !replicas.tenure().aborted;
    log.info({ held, lastReconcileHeld: tenure?.aborted === false }, 'tenure');
  });
});
