export { readChart, readChartFiles, type Chart } from './archive/chart';
export { ChartError } from './error';
export { ChartStore, type RepositoryChart } from './store';
export { satisfies } from './versions/range';
export { isExactVersion } from './versions/version';
