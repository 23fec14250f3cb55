import type { Pairs, ServerDetail } from '../protocol.ts';
import { formatCount, formatTime } from './format.ts';
import { Part } from './panel.tsx';
import { Bar } from './parts.tsx';

const Terms = ({ pairs }: { pairs: Pairs }) => (
  <dl class="terms">
    {pairs.map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);

/** A game's own begin with `agones.dev/sdk-`. */
const isRegattas = ([key]: Pairs[number]) =>
  /^(regatta\.dev\/|agones\.dev\/(?!sdk-)|agones\.dev\/sdk-version$)/.test(key);

const Annotations = ({ pairs }: { pairs: Pairs }) => (
  <Part title="Annotations">
    <Terms pairs={pairs.filter((pair) => !isRegattas(pair))} />
    {pairs.some(isRegattas) && (
      <details>
        <summary>Regatta's own</summary>
        <Terms pairs={pairs.filter(isRegattas)} />
      </details>
    )}
  </Part>
);

const toLimitPair = ({ name, duration, endsAtMs }: ServerDetail['limits'][number]) =>
  [name, endsAtMs ? `${duration}, ends the match at ${formatTime(endsAtMs)}` : duration] as const;

const Tally = ({ name, count, capacity }: { name: string; count: number; capacity: number }) => (
  <div class="pair tally">
    <span>{name}</span>
    <Bar parts={[['allocated', count]]} total={capacity} />
    <span>
      {formatCount(count)} of {formatCount(capacity)}
    </span>
  </div>
);

const Tags = ({ texts }: { texts: readonly string[] }) => (
  <ul class="tags">
    {texts.map((text) => (
      <li key={text}>{text}</li>
    ))}
  </ul>
);

export const Facts = ({ ports, counters, lists, facts, limits }: ServerDetail) => (
  <>
    {facts.length > 0 && (
      <Part title="Status">
        <Terms pairs={facts} />
      </Part>
    )}
    {limits.length > 0 && (
      <Part title="Time limits">
        <Terms pairs={limits.map(toLimitPair)} />
      </Part>
    )}
    {ports.length > 0 && (
      <Part title="Ports">
        {ports.map(({ name, address, protocol }) => (
          <div key={name} class="pair">
            <span>
              {name || 'unnamed'} <small>{protocol}</small>
            </span>
            <code>{address}</code>
          </div>
        ))}
      </Part>
    )}
    {counters.length > 0 && (
      <Part title="Counters">
        {counters.map((counter) => (
          <Tally key={counter.name} {...counter} />
        ))}
      </Part>
    )}
    {lists.length > 0 && (
      <Part title="Lists">
        {lists.map(({ name, values, capacity }) => (
          <div key={name}>
            <Tally name={name} count={values.length} capacity={capacity} />
            <Tags texts={values} />
          </div>
        ))}
      </Part>
    )}
  </>
);

export const Marks = ({ labels, annotations }: ServerDetail) => (
  <>
    {labels.length > 0 && (
      <Part title="Labels">
        <Tags texts={labels.map(([key, value]) => `${key}=${value}`)} />
      </Part>
    )}
    {annotations.length > 0 && <Annotations pairs={annotations} />}
  </>
);
