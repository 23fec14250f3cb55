import { text as readText } from 'node:stream/consumers';

/** A page of metrics, for questions. */
export function parseMetrics(text: string) {
  const lines = text.split('\n').filter((line) => line && !line.startsWith('#'));
  const samples = lines.map((line) => {
    const [, name, labelText = '', value] = /^(\w+)(?:\{(.*)\})? (\S+)$/.exec(line);
    const pairs = [...labelText.matchAll(/(\w+)=("(?:[^"\\]|\\.)*")/g)];
    const labels = Object.fromEntries(pairs.map(([, key, quoted]) => [key, JSON.parse(quoted)]));
    return { name, labels, value: Number(value) };
  });
  const select = (name: string, labels = {}) =>
    samples.filter(
      (sample) => sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
    );
  return {
    text,
    samples,
    select,
    /** The sums of the matching series by one label, without those that are 0. */
    by(name: string, label: string, labels = {}) {
      const sums = {};
      for (const sample of select(name, labels)) {
        if (sample.value !== 0) sums[sample.labels[label]] = (sums[sample.labels[label]] ?? 0) + sample.value;
      }
      return sums;
    },
    /** Of the first series that matches. */
    value: (name: string, labels = {}) => select(name, labels)[0]?.value,
  };
}

export const scrape = async (metrics) => parseMetrics(await readText((await metrics.scrape()).parts));
