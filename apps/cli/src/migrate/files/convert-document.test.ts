import { convertInFiles } from '@belay/flux';
import { expect, test } from 'vitest';
import { convertDocument } from './convert-document';
import { encode, objectsIn, splitFile } from './documents';

/** The converted file, what it means, and what it should mean. */
function convert(content: string | Buffer) {
  const { documents, encoding } = splitFile(Buffer.from(content));
  const objects = documents.flatMap(({ value }) => objectsIn(value).map((object) => ({ path: 'web.yaml', object })));
  const conversions = convertInFiles(objects);
  const text = documents.map((each) => each.marker + convertDocument(each, conversions)).join('');
  const wanted = objects.flatMap(({ object }) => {
    const conversion = conversions.get(object);
    return conversion ? [conversion.release, ...conversion.sources] : object;
  });
  const written = encode(text, encoding);
  expect(conversions.size).toBeGreaterThan(0);
  expect(splitFile(written).documents.flatMap(({ value }) => objectsIn(value))).toEqual(wanted);
  return { text, written };
}

const REPOSITORY = `apiVersion:   source.toolkit.fluxcd.io/v1   # as it was
kind: HelmRepository
metadata: {name: charts}
spec: {url: 'https://charts.example.com'}
`;
const VALUES = `  values:
    id: 9007199254740993
    mode: 0755
    version: 1.10
    country: no
    date: 2024-01-02
    host: \${HOST:=localhost}
    name: *app
    script: |+
      # no comment

`;
const BEFORE = `# The shop.
---
apiVersion: helm.toolkit.fluxcd.io/v2 # pinned
kind: HelmRelease
metadata:
  name: &app web
spec:
  interval: 1h
  chart:
    spec:
      chart: *app
      # renovate: datasource=helm
      version: '1.2.3' # {"$imagepolicy": "shop:web"}
      sourceRef:
        kind: HelmRepository
        name: charts # ours

  # Slow to start.
  upgrade:
    timeout: 1h # measured
    force: true
${VALUES}---
${REPOSITORY}`;
const AFTER = `# The shop.
---
# spec.upgrade.force is not carried over. No object is replaced. recreate makes one again when a change is immutable.
apiVersion: belay.dev/v1alpha1 # pinned
kind: Release
metadata:
  name: &app web
spec:
  interval: 1h
  chart:
    repository: https://charts.example.com
    name: *app
    # renovate: datasource=helm
    version: '1.2.3' # {"$imagepolicy": "shop:web"}
    # ours

  adopt: true
  crds: Create
  takeOver: true
  remediation:
    retries: 0
    whenExhausted: Stop
  # Slow to start.
  upgrade:
    timeout: 1h # measured
  flux:
    originLabels: true
  postRenderHooks: true
${VALUES}---
${REPOSITORY}`;

test('comments, anchors, key order, the text of the values and other documents stay', () => {
  expect(convert(BEFORE).text).toBe(AFTER);
});

test.each([
  ['Windows line ends', (text: string) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  ['a byte order mark', (text: string) => Buffer.from(`\ufeff${text}`)],
  ['UTF-16', (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['no last line end', (text: string) => Buffer.from(text.trimEnd())],
  ['a directive', (text: string) => Buffer.from(text.replace('---', '%YAML 1.1\n---'))],
  ['markers at the ends of documents', (text: string) => Buffer.from(text.replace('---\napiVersion:  ', '...\n$&'))],
])('a file with %s keeps that', (_, save) => {
  expect(convert(save(BEFORE)).written.toString()).toBe(save(AFTER).toString());
});

const HEAD = 'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web}\n';
const GIT = 'sourceRef: {kind: GitRepository, name: git}';

test.each([
  [
    'an anchor that moves to the HelmChart',
    `spec:\n  chart:\n    spec:\n      chart: &c a\n      ${GIT}\n  values:\n    a: *c # kept\n    b: 1.10\n`,
    'a: "a" # kept\n    b: 1.10',
  ],
  [
    'settings that share an anchor',
    `spec:\n  chartRef: {kind: HelmChart, name: a}\n  install: &a\n    timeout: 1h # kept\n    crds: Skip\n  upgrade: *a\n`,
    '# kept',
  ],
  ['a merge key', `spec:\n  chartRef: {kind: HelmChart, name: a}\n  <<: {interval: 1h} # kept\n`, '# kept'],
  [
    'a spec in braces',
    `spec: {chartRef: {kind: HelmChart, name: a}, values: {n: 9007199254740993}} # kept\n`,
    '# kept',
  ],
  [
    'an indentation of four',
    `spec:\n    chartRef:\n        kind: HelmChart\n        name: a\n`,
    '\n            kind: HelmChart',
  ],
])('a document with %s is converted', (_, spec, kept) => {
  expect(convert(HEAD + spec).text).toContain(kept);
});

test('JSON stays JSON, with its 64-bit integers, and a list stays a list', () => {
  const spec =
    '{"chart": {"spec": {"chart": "a", "sourceRef": {"kind": "Bucket", "name": "b"}}}, "values": {"n": 9007199254740993}}';
  const item = `{"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "web"}, "spec": ${spec}}`;
  for (const json of [item, `{"apiVersion": "v1", "kind": "List", "items": [${item}]}`])
    expect(JSON.parse(convert(json).text).items.map(({ kind }) => kind)).toEqual(['Release', 'HelmChart']);
  expect(convert(`kind: List\napiVersion: v1\nitems:\n- ${item}\n`).text).toContain('  - apiVersion: belay.dev');
});
