import type { ComponentChildren } from 'preact';
import type { ServerDetail, ServerFrame } from '../protocol.ts';
import { formatCount, formatTime } from './format.ts';
import { Bar } from './parts.tsx';

export const Part = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <section class="part" aria-label={title}>
    <h3>{title}</h3>
    {children}
  </section>
);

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

export const Facts = ({ ports, counters, lists, labels }: ServerDetail) => (
  <>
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
    {labels.length > 0 && (
      <Part title="Labels">
        <Tags texts={labels.map(([key, value]) => `${key}=${value}`)} />
      </Part>
    )}
  </>
);

export const Events = ({ items, problem }: NonNullable<ServerFrame['events']>) => (
  <Part title="Events">
    <ol class="events">
      {items.map(({ uid, atMs, isWarning, reason, message, count }) => (
        <li key={uid}>
          <time title={new Date(atMs).toString()}>{formatTime(atMs)}</time>
          <p>
            <strong class={isWarning ? 'warning' : undefined}>
              {isWarning && 'Warning: '}
              {reason}
            </strong>{' '}
            {message !== reason && message} {count > 1 && <small>×{formatCount(count)}</small>}
          </p>
        </li>
      ))}
    </ol>
    {problem ? <small>Events cannot be read: {problem}</small> : items.length === 0 && <small>No Events.</small>}
  </Part>
);
