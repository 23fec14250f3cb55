// Prometheus's text format. prom-client formats a whole metric at once, and builds each line's labels anew.
import type { Family, Labels } from './catalog.ts';
import type { Histogram } from './histogram.ts';

export type Series = readonly [value: number | Histogram, labels: Labels | undefined];

const SPECIAL = /[\\"\n]/g;
const escaped = (character: string) => (character === '\n' ? '\\n' : `\\${character}`);
const braced = (pairs: string) => pairs && `{${pairs}}`;

function pairsOf(labels: Labels | undefined): string {
  let pairs = '';
  for (const key in labels) pairs += `${pairs && ','}${key}="${labels[key]?.replace(SPECIAL, escaped)}"`;
  return pairs;
}

export const headOf = ({ name, help, type }: Family): string => `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;

export function linesOf(name: string, [value, labels]: Series): string {
  const pairs = pairsOf(labels);
  if (typeof value === 'number') return `${name}${braced(pairs)} ${value}\n`;
  const bucket = `${name}_bucket{${pairs}${pairs && ','}le="`;
  let [lines, count] = ['', 0];
  for (const [index, inBucket] of value.counts.entries()) {
    count += inBucket;
    lines += `${bucket}${value.bounds[index] ?? '+Inf'}"} ${count}\n`;
  }
  return `${lines}${name}_sum${braced(pairs)} ${value.sum}\n${name}_count${braced(pairs)} ${count}\n`;
}
