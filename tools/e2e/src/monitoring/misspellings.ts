import type { SyntaxNode } from '@lezer/common';
import { parser } from '@prometheus-io/lezer-promql';
import type { Prometheus } from './prometheus';

/**
 * What a query names that Prometheus has not scraped: metrics, labels, and the values that it compares labels with.
 * Running the query would not tell. An alert is meant to give nothing, and grouping by an unknown label is no error.
 */
export async function misspellingsIn(prometheus: Prometheus, expr: string): Promise<string[]> {
  await prometheus.query(expr);
  const text = ({ from, to }: SyntaxNode): string => expr.slice(from, to);
  const root = parser.parse(expr).topNode;
  /** Each of these must find a series. */
  const probes = new Set<string>();

  for (const selector of findAll(root, 'VectorSelector')) {
    probes.add(text(selector));
    const metric = selector.getChild('Identifier');
    for (const matcher of findAll(selector, 'UnquotedLabelMatcher')) {
      const [, label = '', operator = '', value = ''] = /^(\w+)\s*([=!~]+)\s*"(.*)"$/.exec(text(matcher)) ?? [];
      const values = operator.endsWith('~') ? value.split('|') : [value];
      for (const each of values) probes.add(`${metric ? text(metric) : ''}{${label}=~"${each}"}`);
    }
  }
  for (const grouping of findAll(root, 'GroupingLabels')) {
    // In `by (...)` or `on (...)`, whose parent is the aggregation or the binary operation.
    const metrics = findAll(grouping.parent?.parent ?? root, 'Identifier').map(text);
    for (const label of grouping.getChildren('LabelName').map(text)) {
      for (const metric of metrics) probes.add(`${metric}{${label}!=""}`);
    }
  }

  const missing: string[] = [];
  for (const probe of probes) if ((await prometheus.query(probe)).length === 0) missing.push(probe);
  return missing;
}

function findAll(node: SyntaxNode, name: string): SyntaxNode[] {
  const found = node.name === name ? [node] : [];
  for (let child = node.firstChild; child; child = child.nextSibling) found.push(...findAll(child, name));
  return found;
}
