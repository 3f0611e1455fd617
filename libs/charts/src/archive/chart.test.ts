import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ChartError } from '../error';
import { limits } from '../limits';
import { chartYaml, packChart, tarOf, tgzOf, type TarEntry } from '../testing/archives';
import { readChart, readChartFiles } from './chart';

const withChartYaml = (...entries: TarEntry[]) => tgzOf([['web/Chart.yaml', chartYaml()], ...entries]);
const digestOf = async (...entries: TarEntry[]) => (await readChart(await withChartYaml(...entries))).digest;
const subchart = (content: string, level = 1) =>
  tgzOf(
    [
      ['db/Chart.yaml', chartYaml('2.0.0', 'db')],
      ['db/values.yaml', content],
    ],
    level,
  );

describe('the content digest', () => {
  // Never update this value: a new digest upgrades every release of every user.
  test('is the one that the storage labels of existing releases depend on', async () => {
    const digest = await digestOf(
      ['web/values.yaml', '\uFEFFa: 1\r\n'],
      ['web/files/\u{1F600}', 'astral'],
      ['web/files/\uFF21', 'wide'],
      ['web/twice', 'second'],
      ['web/twice', 'first'],
      ['web/twice', 'first'],
      ['web/empty', ''],
      ['web/charts/db-2.0.0.tgz', await subchart('b: 2\n')],
    );
    expect(digest).toBe('e18045c36921ec0198e1d45690251bdaee6259d4c9aa1da15e9897e53487e186');
  });

  test('ignores order, times, modes, folders, compression and the name of the top folder', () => {
    const files = fc.dictionary(fc.stringMatching(/^[a-z]{1,60}(\/[a-zé]{1,60}){0,3}$/), fc.string(), { maxKeys: 6 });
    return fc.assert(
      fc.asyncProperty(files, fc.nat(2 ** 31), fc.nat(9), async (files, seconds, level) => {
        const entries = Object.entries({ ...files, 'Chart.yaml': chartYaml() });
        const header = { mtime: new Date(seconds * 1000), mode: 0o755, uid: 7 };
        const plain = await tgzOf(entries.map(([path, content]) => [`web/${path}`, content]));
        const repacked = await tgzOf(
          [
            ['other/', '', { type: 'directory' }],
            ...entries.reverse().map(([path, content]): TarEntry => [`other/${path}`, content, header]),
          ],
          level,
        );
        expect((await readChart(repacked)).digest).toBe((await readChart(plain)).digest);
      }),
      { numRuns: 30 },
    );
  });

  test('ignores how a subchart was packed, but not what it holds', async () => {
    const digest = await digestOf(['web/charts/db.tgz', await subchart('a: 1')]);
    expect(await digestOf(['web/charts/db.tgz', await subchart('a: 1', 0)])).toBe(digest);
    expect(await digestOf(['web/charts/db.tgz', await subchart('a: 2')])).not.toBe(digest);
  });

  test('tells apart charts that differ in a path, a content, a boundary or the order of two copies', async () => {
    // prettier-ignore
    const charts: TarEntry[][] = [
      [], [['web/a', '']], [['web/b', '']], [['web/a', 'b']], [['web/ab', '']],
      [['web/a', 'x'], ['web/b', '']], [['web/a', ''], ['web/b', 'x']],
      [['web/a', '1'], ['web/a', '2']], [['web/a', '2'], ['web/a', '1']], [['web/a', '1']], [['web/a', '2']],
    ];
    const digests = await Promise.all(charts.map((entries) => digestOf(...entries)));
    expect(new Set(digests).size).toBe(charts.length);
  });
});

test('Chart.yaml is read as text, with a BOM, CRLF and a repeated key', async () => {
  const text = '\uFEFF---\r\nname: old\r\nname: web\r\nversion: v1.2.3+b\r\nappVersion: 1.10\r\n';
  const archive = await tgzOf([['x/Chart.yaml', text]]);
  const chart = await readChart(archive);
  expect(chart).toMatchObject({ name: 'web', version: 'v1.2.3+b', appVersion: '1.10' });
  expect(await chart.archive()).toBe(archive);
});

test('files are found under the paths that Helm gives them', async () => {
  const archive = await withChartYaml(
    ['web\\crds\\a.yaml', 'a'],
    ['web/templates/../crds//b.yaml', 'old'],
    ['web/crds/b.yaml', 'b'],
  );
  const files = await readChartFiles(archive, (path) => path.startsWith('crds/'));
  expect([...files].map(([path, content]) => `${path}=${content}`)).toEqual(['crds/a.yaml=a', 'crds/b.yaml=b']);
});

test('global attributes, which would take hours to copy for each file, are skipped', async () => {
  const pax = Object.fromEntries(Array.from({ length: 50_000 }, (_, index) => [`k${index}`, '']));
  const global = (await tarOf([['web/a', '', { pax }]])).subarray(0, -3 * 512);
  // The type `x` becomes `g`, and the checksum follows.
  global.write('g', 156);
  global.write((parseInt(global.toString('latin1', 148, 154), 8) - 17).toString(8).padStart(6, '0'), 148);
  const files = await tarOf([['web/Chart.yaml', chartYaml()], ...Array<TarEntry>(5000).fill(['web/é', ''])]);
  expect((await readChart(gzipSync(Buffer.concat([global, files])))).digest).toBe(await digestOf(['web/é', '']));
});

describe('an archive is refused for good when it', () => {
  const largest = Buffer.alloc(limits.chartFile);
  const large = (count: number) => Array.from({ length: count }, (_, index): TarEntry => [`web/${index}`, largest]);
  const onlyChartYaml = (text: string) => tgzOf([['web/Chart.yaml', text]]);
  const nested = async (depth: number): Promise<Buffer> =>
    depth === 0 ? packChart() : withChartYaml(['web/charts/web.tgz', await nested(depth - 1)]);

  test.each<[string, () => Buffer | Promise<Buffer>, string]>([
    ['is empty', () => Buffer.alloc(0), 'not a gzipped tar'],
    ['is a web page', () => Buffer.from('<html>'), 'not a gzipped tar'],
    ['is gzipped text', () => gzipSync('text '.repeat(500)), 'corrupt'],
    ['has a wrong checksum', async () => (await packChart()).fill(0, (await packChart()).length - 8), 'corrupt'],
    ['ends inside a file', async () => gzipSync((await tarOf([['web/a', largest]])).subarray(0, 2000)), 'corrupt'],
    ['has a corrupt subchart', () => withChartYaml(['web/charts/db.tgz', 'x']), 'subchart "charts/db.tgz"'],
    ['has no files', () => tgzOf([]), 'no Chart.yaml'],
    ['has its chart too deep', () => tgzOf([['./web/Chart.yaml', chartYaml()]]), 'no Chart.yaml'],
    ['has no top folder', () => tgzOf([['Chart.yaml', chartYaml()]]), "outside the chart's folder"],
    ['names a parent', () => withChartYaml(['web/a/../../b', '']), 'leaves the chart'],
    ['names a parent as Windows does', () => withChartYaml(['web\\..\\b', '']), 'leaves the chart'],
    ['has an absolute path', () => withChartYaml(['web//etc/a', '']), 'leaves the chart'],
    ['names a drive', () => withChartYaml(['web/c:/a', '']), 'leaves the chart'],
    ['has a name that is not text', () => withChartYaml(['web/\uFFFD', '']), 'not UTF-8'],
    ['has a symbolic link', () => withChartYaml(['web/a', '', { type: 'symlink', linkname: 'b' }]), 'a link'],
    ['has a hard link', () => withChartYaml(['web/a', '', { type: 'link', linkname: 'web/b' }]), 'a link'],
    ['has terminal escapes in a bad name', () => withChartYaml(['\u001b[2J\n', '']), '"?[2J?"'],
    ['has a broken Chart.yaml', () => onlyChartYaml('name: web\nversion: [1\n'), 'not valid YAML (line 3)'],
    ['has a huge Chart.yaml', () => onlyChartYaml(chartYaml().padEnd(limits.chartYaml + 1)), 'over 1 MiB'],
    ['has an empty Chart.yaml', () => onlyChartYaml(''), 'no valid name'],
    ['has a path as its name', () => onlyChartYaml(chartYaml('1.0.0', '../web')), 'no valid name'],
    ['has a bad version', () => onlyChartYaml(chartYaml('latest')), 'no valid version'],
    ['is a library chart', () => onlyChartYaml(`${chartYaml()}type: library`), 'library chart'],
    ['is too large packed', () => Buffer.alloc(limits.packedChart + 1), 'larger than 32 MiB'],
    ['has too large a file', () => withChartYaml(['web/a', Buffer.alloc(limits.chartFile + 1)]), 'larger than 5 MiB'],
    ['is too large unpacked', () => withChartYaml(...large(21)), 'more than 100 MiB'],
    [
      'is too large with its subcharts unpacked',
      async () => {
        const half = await withChartYaml(...large(11));
        return withChartYaml(['web/charts/a.tgz', half], ['web/charts/b.tgz', half]);
      },
      'more than 100 MiB',
    ],
    [
      'has too many files',
      async () => gzipSync(Buffer.concat(Array(20_001).fill((await tarOf([['web/a', '']])).subarray(0, 512)))),
      'more than 20000 files',
    ],
    ['has too long a path', () => withChartYaml([`web/${'a'.repeat(limits.path)}`, '']), 'longer than 4 KiB'],
    [
      'has too many long paths',
      () => withChartYaml(...Array<TarEntry>(800).fill([`web/${'a'.repeat(4000)}`, ''])),
      'more than 3 MiB of paths',
    ],
    ['has a NUL in a path', () => withChartYaml(['web/é\0b', '']), 'corrupt'],
    [
      'nests large subcharts',
      async () => {
        const padded = async (archive: Promise<Buffer>) => Buffer.concat([await archive], limits.chartFile);
        return withChartYaml([
          'web/charts/a.tgz',
          await padded(withChartYaml(['web/charts/b.tgz', await padded(packChart())])),
        ]);
      },
      'more than 8 MiB of packed subcharts',
    ],
    [
      'has a Chart.yaml whose aliases make huge keys',
      () => onlyChartYaml(`${chartYaml()}a: &a [${'x,'.repeat(50_000)}]\nb: [${'{*a : 1},'.repeat(50_000)}]`),
      'too many values or aliases',
    ],
    ['nests subcharts too deep', () => nested(limits.subchartDepth + 1), 'more than 10 deep'],
  ])('%s', async (_claim, make, message) => {
    const error = await readChart(await make()).catch((error) => error);
    expect(error).toBeInstanceOf(ChartError);
    expect(error).toMatchObject({ permanent: true, message: expect.stringContaining(message) });
  });

  test('is cut short at any byte', async () => {
    const archive = await packChart();
    for (let length = 0; length < archive.length; length++) {
      await expect(readChart(archive.subarray(0, length))).rejects.toBeInstanceOf(ChartError);
    }
  });
});
