import { digits } from './figure';
import type { Throughput } from './measures/throughput';

const WIDTH = 640;
const LABELS = 120;
const BAR = 18;
const GROUP = 3 * BAR + 18;
const TOP = 44;
const SERIES = [
  { work: 'installs', colour: '#1f6feb' },
  { work: 'upgrades', colour: '#9ec5fe' },
  { work: 'deletions', colour: '#8c959f' },
] as const;

/** Draws the contenders' rates as a bar chart in SVG. */
export function drawRates(throughputs: Throughput[]): string {
  const rates = throughputs.flatMap((each) => SERIES.map(({ work }) => each[work]?.rate ?? 0));
  const scale = (WIDTH - LABELS - 60) / Math.max(...rates);
  const height = TOP + throughputs.length * GROUP;
  const text = (x: number, y: number, words: string, attributes = ''): string =>
    `<text x="${Math.round(x)}" y="${y}"${attributes}>${words}</text>`;
  const bar = (x: number, y: number, width: number, colour: string): string =>
    `<rect x="${x}" y="${y}" width="${Math.round(width)}" height="${BAR - 2}" fill="${colour}"/>`;

  const legend = SERIES.flatMap(({ work, colour }, index) => {
    const x = WIDTH - 295 + index * 95;
    return [bar(x, 12, BAR - 2, colour), text(x + BAR + 2, 25, work)];
  });
  const groups = throughputs.flatMap(({ name, ...costs }, row) => {
    const top = TOP + row * GROUP;
    const weight = name === 'Belay' ? ' font-weight="bold"' : '';
    return [
      text(LABELS - 10, top + BAR + 3, name, ` text-anchor="end"${weight}`),
      ...SERIES.flatMap(({ work, colour }, index) => {
        const rate = costs[work]?.rate;
        if (rate === undefined) return [];
        const [y, width] = [top + index * BAR, rate * scale];
        return [bar(LABELS, y, width, colour), text(LABELS + width + 6, y + 13, digits(rate))];
      }),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="sans-serif" font-size="13">`,
    `<rect width="${WIDTH}" height="${height}" fill="white"/>`,
    text(LABELS, 25, 'Releases a second', ' font-weight="bold"'),
    ...legend,
    ...groups,
    '</svg>\n',
  ].join('\n');
}
