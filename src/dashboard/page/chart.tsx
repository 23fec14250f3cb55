import { useState } from 'preact/hooks';
import { HISTORY_MS, type Sample } from '../protocol.ts';
import { formatTime } from './format.ts';

const [WIDTH, HEIGHT] = [300, 100];
const SHORTEST_SPAN_MS = 60_000;

export interface Series {
  readonly name: string;
  readonly tone: string;
  /** Shown beside the name while no moment is pointed at. */
  readonly summary: string;
  read(sample: Sample): number | undefined;
}

interface ChartProps {
  readonly title: string;
  readonly headline: string;
  readonly caption: string;
  readonly samples: readonly Sample[];
  readonly series: readonly Series[];
  /** Areas are stacked. */
  readonly shape: 'areas' | 'lines';
  readonly whenEmpty: string;
  format(value: number): string;
}

type Point = readonly [x: number, value: number, base: number];

function toRoundCeiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** Runs of neighbouring points. Where nothing was measured, nothing is drawn. */
function toRuns(samples: readonly Sample[], pointOf: (sample: Sample) => Point | undefined): Point[][] {
  const runs: Point[][] = [];
  let lastMs = -Infinity;
  for (const sample of samples) {
    const point = pointOf(sample);
    if (!point) continue;
    if (sample.endMs - lastMs > sample.seconds * 1500) runs.push([]);
    runs.at(-1)?.push(point);
    lastMs = sample.endMs;
  }
  return runs;
}

export function Chart({ title, headline, caption, samples, series, shape, whenEmpty, format }: ChartProps) {
  const [pointedAt, setPointedAt] = useState<number>();
  const endMs = samples.at(-1)?.endMs ?? 0;
  const minutes = Math.ceil((endMs - (samples[0]?.endMs ?? 0)) / SHORTEST_SPAN_MS);
  const spanMs = Math.min(HISTORY_MS, Math.max(1, minutes) * SHORTEST_SPAN_MS);
  const xOf = (sample: Sample) => WIDTH * (1 - (endMs - sample.endMs) / spanMs);

  const layers = series.map(({ name, tone, read }, index) => {
    const below = shape === 'areas' ? series.slice(0, index) : [];
    const runs = toRuns(samples, (sample) => {
      const value = read(sample);
      const base = below.reduce((sum, other) => sum + (other.read(sample) ?? 0), 0);
      return value === undefined ? undefined : [xOf(sample), base + value, base];
    });
    return { name, tone, runs };
  });
  const highest = Math.max(0, ...layers.flatMap(({ runs }) => runs.flat().map(([, value]) => value)));
  const ceiling = toRoundCeiling(highest);
  const at = (x: number, value: number) => `${x.toFixed(1)},${(HEIGHT * (1 - value / ceiling)).toFixed(1)}`;
  const edgeOf = (run: Point[]) => `M${run.map(([x, value]) => at(x, value)).join('L')}h0`;
  const areaOf = (run: Point[]) => `${edgeOf(run)}L${run.map(([x, , base]) => at(x, base)).reverse()}Z`;

  const pointed =
    pointedAt === undefined
      ? undefined
      : samples.toSorted((a, b) => Math.abs(xOf(a) - pointedAt) - Math.abs(xOf(b) - pointedAt))[0];
  const legendOf = ({ read, summary }: Series) => {
    const value = pointed && read(pointed);
    return value === undefined ? (pointed ? '–' : summary) : format(value);
  };

  return (
    <figure class="card chart" aria-label={title}>
      <figcaption>
        <h3>{title}</h3>
        <p>
          <strong>{headline}</strong> <small>{caption}</small>
        </p>
      </figcaption>
      <div class="plot">
        {highest > 0 ? (
          <>
            <small class="ceiling">{format(ceiling)}</small>
            <svg
              viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
              preserveAspectRatio="none"
              role="img"
              aria-label={`${title} over time, at most ${format(highest)}`}
              onPointerLeave={() => setPointedAt(undefined)}
              onPointerMove={({ clientX, currentTarget }) => {
                const { left, width } = currentTarget.getBoundingClientRect();
                setPointedAt((WIDTH * (clientX - left)) / width);
              }}
            >
              {layers.toReversed().map(({ name, tone, runs }) => (
                <g key={name} class={tone}>
                  {shape === 'areas' && <path class="area" d={runs.map(areaOf).join('')} />}
                  <path class="edge" d={runs.map(edgeOf).join('')} />
                  <path
                    class="edge dots"
                    d={runs
                      .filter((run) => run.length === 1)
                      .map(edgeOf)
                      .join('')}
                  />
                </g>
              ))}
              {pointed && <path class="cursor" d={`M${xOf(pointed)},0V${HEIGHT}`} />}
            </svg>
          </>
        ) : (
          <small class="blank">{samples.length > 0 ? whenEmpty : 'Measuring…'}</small>
        )}
      </div>
      <p class="axis" aria-hidden="true">
        <small>{spanMs / 60_000} min ago</small>
        <small>{samples.length > 0 && formatTime(pointed?.endMs ?? endMs)}</small>
      </p>
      <ul class="legend">
        {series.map((each) => (
          <li key={each.name} class={`key ${each.tone}`}>
            {each.name} <b>{legendOf(each)}</b>
          </li>
        ))}
      </ul>
    </figure>
  );
}
