export interface MetricSample {
  labels: Record<string, string | undefined>;
  value: number;
}

/** The series of one metric in Prometheus's text format. */
export function samplesOf(text: string, metric: string): MetricSample[] {
  return [...text.matchAll(new RegExp(`^${metric}(?:\\{(.*)\\})? (\\S+)$`, 'gm'))].map(([, labels = '', value]) => ({
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map(([, name = '', text]) => [name, text])),
    value: Number(value),
  }));
}

export function total(samples: readonly MetricSample[]): number {
  return samples.reduce((sum, { value }) => sum + value, 0);
}
