import { claim } from './harness';

/** Values for the standard chart: a ConfigMap and a claim of this name, and further claims. */
export function withData(name: string, ...claims: string[]): { values: object } {
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } };
  return { values: { objects: [configMap, ...[name, ...claims].map((each) => claim(each))] } };
}
