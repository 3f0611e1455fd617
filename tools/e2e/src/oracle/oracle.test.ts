import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ALLOWED, type Allowance } from './allowed';
import { generateScenario } from './generate';
import { chartOf, deployment, hook, KEEP, object, toYaml, widget, widgets, withSpec, type Manifest } from './objects';
import { Oracle, type Report } from './oracle';
import type { Scenario, Step } from './scenario';
import type { Fields } from './snapshot';

const FIRST_SEED = Number(process.env['BELAY_TEST_SEED'] ?? 1);
const SEEDS = Array.from({ length: Number(process.env['BELAY_ORACLE_SEEDS'] ?? 3) }, (_, index) => FIRST_SEED + index);
const SLOW = { timeout: 600_000 };

let oracle: Oracle;
beforeAll(async () => void (oracle = await Oracle.start()), SLOW.timeout);
afterAll(() => oracle.stop());

const deploy =
  (operation: 'install' | 'upgrade') =>
  async (documents: (Fields | string)[], more: Pick<Step, 'fails' | 'by'> & { files?: Record<string, string> } = {}) =>
    ({ do: operation, chart: await chartOf(documents, more.files), ...more }) satisfies Step;
const [install, upgrade] = [deploy('install'), deploy('upgrade')];
const uninstall: Step = { do: 'uninstall' };
const secret = (stringData: Fields): Manifest => ({ ...object('Secret', 'web'), stringData });

/** `failing` lists the steps that fail, from 1. Without it, two sides that fail alike would pass any scenario. */
async function expectAgreement(scenario: Scenario, failing: number[] = []): Promise<Report> {
  const report = await oracle.run(scenario);
  expect(report.differences).toEqual([]);
  const errors = report.results.flatMap(({ helm: { error } }, index) => (error ? [[index + 1, error] as const] : []));
  expect(Object.fromEntries(errors)).toEqual(Object.fromEntries(failing.map((step) => [step, expect.any(String)])));
  return report;
}

describe.concurrent('the engine does what Helm 4 does', SLOW, () => {
  test('with hooks of every event, Lists, empty documents, subcharts, values, labels and a short history', async () => {
    const all =
      'pre-install,post-install,pre-upgrade,post-upgrade,pre-rollback,post-rollback,pre-delete,post-delete,test';
    const documentsOf = (mark: string): (Fields | string)[] => [
      '# Nothing\n---\n',
      object('Deployment', 'web', mark),
      object('ConfigMap', `only-${mark}`, mark, { labels: { empty: null } }),
      object('ClusterRole', 'every-event', mark, { namespace: '{{ .Release.Namespace }}' }),
      { apiVersion: 'v1', kind: 'ConfigMapList', items: [{ metadata: { name: 'listed' }, data: { mark } }] },
      hook(object('Job', 'last', mark), all, { weight: 10 }),
      hook(object('ConfigMap', 'tie', mark), all, { weight: 2, policy: 'hook-succeeded' }),
      hook(object('Secret', 'tie', mark), all, { weight: 2, policy: 'hook-succeeded' }),
    ];
    const files = {
      'templates/NOTES.txt': '{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Values.size }}',
      'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0',
      'charts/sub/templates/service.yaml': toYaml(object('Service', 'sub')),
    };
    const steps: Step[] = [
      { ...(await install(documentsOf('a'), { files })), values: { size: 1e6, text: '<é>\n' }, labels: { team: 'a' } },
      { ...(await upgrade(documentsOf('b'), { files })), labels: { tier: 'b' } },
      { do: 'test' },
      { do: 'rollback', to: 1 },
      uninstall,
    ];
    const { allowed } = await expectAgreement({ steps, maxHistory: 2 });
    expect([...allowed]).toEqual([
      'a revision has labels of the engine',
      'an object that stays as it is gets no write',
    ]);
  });

  test.each(SEEDS)('with the charts and failures of seed %i', async (seed) => {
    const scenario = await generateScenario(seed);
    await expectAgreement(
      scenario,
      scenario.steps.flatMap(({ fails }, index) => (fails ? [index + 1] : [])),
    );
  });
});

describe.concurrent('the engine differs from Helm 4 on purpose', SLOW, () => {
  const web = object('ConfigMap', 'web');
  const cases: { name: string; allowed: Allowance[]; failing?: number[]; steps: () => Promise<Step[]> }[] = [
    {
      name: 'after failures',
      allowed: [
        'a failure is described in other words',
        'a second install runs no hook again that is only for the first',
        'pruning goes by the inventory',
        'a failed hook leaves no revision pending, and no hook running',
      ],
      failing: [1, 3],
      steps: async () => {
        const hooks = [hook(object('Secret', 'password'), 'pre-install'), hook(object('Job', 'undo'), 'pre-rollback')];
        return [
          await install([...hooks, deployment()], { fails: 'web' }),
          await install([...hooks, web]),
          { do: 'rollback', to: 2, fails: 'undo' },
        ];
      },
    },
    {
      name: 'in what it keeps',
      allowed: [
        'a volume, a claim, a Namespace or a CRD is kept',
        'a hook that holds data, or is marked keep, is updated in place',
        'pruning spares an object that has become a hook',
        'an object that stays as it is gets no write',
        'an uninstall is stored before it deletes a hook',
        "an uninstall deletes a List's items with the others of their kind",
      ],
      steps: async () => {
        const both = [
          object('Namespace', 'kept'),
          object('Role', 'web'),
          { apiVersion: 'v1', kind: 'List', items: [object('Service', 'web')] },
          hook(object('Secret', 'kept', 'a', KEEP), 'pre-install,pre-upgrade'),
        ];
        return [
          await install([...both, web, object('PersistentVolumeClaim', 'data')]),
          await upgrade([
            ...both,
            hook(web, 'pre-upgrade'),
            hook(object('Secret', 'twice'), 'post-upgrade,pre-delete'),
          ]),
          uninstall,
        ];
      },
    },
    {
      name: 'in how it applies',
      allowed: [
        'a finished hook Job or Pod is replaced, whatever its policy',
        'a Job gets its TTL once its outcome is known',
        'an object that stays as it is gets no write',
        'stringData is applied as data',
        'a key that leaves stringData leaves the Secret',
        'a null is not applied',
        'a refusal is found before a revision is stored',
      ],
      failing: [3],
      steps: async () => {
        const documents = [
          hook(object('Job', 'migrate'), 'pre-install,pre-upgrade', { policy: 'hook-failed' }),
          withSpec(object('Job', 'once'), { ttlSecondsAfterFinished: 60 }),
          hook(withSpec(object('Job', 'after'), { ttlSecondsAfterFinished: 60 }), 'post-install'),
          { ...object('ConfigMap', 'web'), data: { empty: null } },
          deployment({ nodeSelector: null }),
        ];
        const crds = (properties: Fields) => ({
          files: {
            'crds/a.yaml': toYaml(widgets('a.example', properties)),
            'crds/b.yaml': toYaml(widgets('b.example')),
          },
        });
        const invalid = withSpec(object('Service', 'web'), { type: 'Loadbalancer' });
        return [
          await install([...documents, secret({ user: 'me', old: 'x' })], crds({})),
          await upgrade([...documents, secret({ user: 'me' })], crds({ size: { type: 'integer' } })),
          await upgrade([...documents.slice(3), secret({ user: 'me' }), invalid]),
        ];
      },
    },
  ];

  test.each(cases)('$name', async ({ allowed, failing, steps }) => {
    const report = await expectAgreement({ steps: await steps() }, failing);
    expect(report.allowed).toEqual(new Set(['a revision has labels of the engine', ...allowed]));
  });

  test('in no way that these tests do not show', () => {
    const shown = new Set<string>(cases.flatMap(({ allowed }) => allowed));
    expect(Object.keys(ALLOWED).filter((name) => !shown.has(name))).toEqual([
      'a revision has labels of the engine',
      "the fields of client-side Helm become the applier's",
      'the chart renders random text',
    ]);
  });
});

describe.concurrent('the comparison', SLOW, () => {
  test('notices another object, field, manager, order of hooks, payload, label and outcome', async () => {
    const documentsOf = (mark: string, weight: number): Fields[] => [
      object('ConfigMap', 'web', mark),
      object('ConfigMap', `only-${mark}`),
      hook(object('Secret', 'one'), 'pre-install', { weight }),
      hook(object('Secret', 'two'), 'pre-install'),
      hook(object('Job', 'last'), 'post-install'),
    ];
    const other = { ...(await install(documentsOf('b', 1), { fails: 'last' })), values: { a: 1 }, labels: { a: 'b' } };
    const { differences } = await oracle.run({ steps: [await install(documentsOf('a', -1))] }, { tamper: () => other });
    for (const expected of [
      'outcome: helm has "succeeded"',
      'objects: ConfigMap only-b: helm has nothing',
      'objects: ConfigMap web: data.key-a: helm has "a", the engine nothing',
      'managers: ConfigMap web: helm Apply f:data f:key-b: helm has nothing',
      'writes: Secret one: helm has "create hook", the engine nothing',
      'revisions: 1: config: helm has nothing',
      'revisions: 1: manifest:',
      'revisions: 1: secret.labels.a: helm has nothing',
    ])
      expect(differences).toContainEqual(expect.stringContaining(expected));
  });

  test('lets only those fields differ that helm itself renders at random', async () => {
    const config = (user: string): Manifest => ({
      ...object('ConfigMap', 'web'),
      data: { password: 'x{{ randAlpha 20 }}', user },
    });
    const check = hook(object('Pod', 'check-{{ randAlpha 9 | lower }}'), 'test');
    const other = await install([config('you'), check]);
    const report = await oracle.run(
      { steps: [await install([config('me'), check])] },
      { findRandom: true, tamper: () => other },
    );
    expect(report.allowed).toContain('the chart renders random text');
    expect(report.differences.filter((line) => /objects:|hooks\.0/.test(line))).toEqual([
      'step 1, install: objects: ConfigMap web: data.user: helm has "me", the engine "you"',
    ]);
  });
});

describe.concurrent.each(['helm3', 'helm4'] as const)('%s takes turns with the engine', SLOW, (by) => {
  const documentsOf = (mark: string): Fields[] => [
    object('Service', 'web', mark),
    object('ConfigMap', 'web', mark),
    object('Secret', `only-${mark}`),
    hook(object('Pod', 'check', mark), 'test,pre-delete'),
  ];

  test('it tests, upgrades, rolls back and uninstalls what the engine stored', async () => {
    const steps: Step[] = [
      await install(documentsOf('a')),
      { do: 'test', by },
      await upgrade(documentsOf('b'), { by }),
      await upgrade(documentsOf('c')),
      { do: 'rollback', to: 1, by },
      { do: 'rollback', to: 3 },
      { do: 'uninstall', by },
    ];
    await expectAgreement({ steps });
  });

  test('the engine tests, upgrades, rolls back and uninstalls what it stored', async () => {
    const steps: Step[] = [
      await install(documentsOf('a'), { by }),
      { do: 'test' },
      await upgrade(documentsOf('b')),
      { do: 'rollback', to: 1 },
      await upgrade(documentsOf('c'), { by }),
      uninstall,
    ];
    await expectAgreement({ steps });
  });
});

describe.concurrent('the engine does what client-side Helm does', SLOW, () => {
  test.each([undefined, 'helm3'] as const)(
    'with repeated keys, stringData, Recreate and nulls, after an install by %s',
    async (by) => {
      const group = `${by ?? 'engine'}.example`;
      const typed = { size: { type: 'integer' }, limits: { type: 'object' }, note: { type: 'string', nullable: true } };
      const files = { 'crds/widgets.yaml': toYaml(widgets(group, typed)) };
      const main = {
        name: 'main',
        image: 'app',
        env: ['A=1', 'B=$(A)', 'A=2'].map((pair) => ({ name: pair[0], value: pair.slice(2) })),
        ports: ['http', 'metrics'].map((name) => ({ name, containerPort: 80 })),
      };
      const both = [
        widget(group, { size: null, limits: null, note: null, values: { removesADefault: null } }),
        { ...object('ConfigMap', 'web'), data: { empty: null } },
      ];
      const first = [...both, secret({ user: 'me', old: 'x' }), deployment({ containers: [main], volumes: null })];
      const recreated = deployment({ containers: [{ ...main, image: 'new' }] }, { strategy: { type: 'Recreate' } });
      const second = [secret({ user: 'you' }), recreated];
      const steps = [await install(first, { by, files }), await upgrade(second, { files })];
      const report = await oracle.run({ steps, reference: 'helm3' });
      expect(report.results.map(({ helm }) => helm.error)).toEqual([undefined, undefined]);
      expect(report.differences).toEqual([]);
    },
  );
});
