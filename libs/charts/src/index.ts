export { readChart, readChartFiles, type Chart } from './archive/chart';
export { ChartError } from './error';
export { ChartStore, type RepositoryChart } from './store';
export { isOlder } from './versions/published';
export { satisfies } from './versions/range';
export { isExactVersion, isPrerelease } from './versions/version';
