export { readChart, readChartFiles, type Chart } from './archive/chart';
export { unpack, type ChartFile } from './archive/unpack';
export { ChartError, permanent } from './error';
export type { ListedChart } from './source';
export { ChartStore, type RepositoryChart } from './store';
export { isOlder } from './versions/published';
export { satisfies } from './versions/range';
export { isExactVersion, isPrerelease } from './versions/version';
