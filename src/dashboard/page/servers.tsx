import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { PHASES, type Phase } from '../protocol.ts';
import { capitalised, formatCount } from './format.ts';
import { Empty, Icon, SearchField } from './parts.tsx';
import { usePlace } from './place.ts';
import { search } from './search.ts';
import { ServerGrid } from './server-grid.tsx';
import type { Server } from './state.ts';

/** Always the same, so that no button moves. */
const OFFERED = PHASES.filter((phase) => phase !== 'leaving');

export function Servers({ servers, failuresProblem }: { servers: readonly Server[]; failuresProblem?: string }) {
  const { place, hrefTo, go, amend } = usePlace();
  const field = useRef<HTMLInputElement>(null);
  const grid = useRef<HTMLDivElement>(null);
  const query = JSON.stringify([place.namespace, place.fleet, place.node, place.state, place.q]);
  const { shown, counts, total } = useMemo(() => search(servers, place), [servers, query]);

  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      field.current?.select();
      field.current?.focus();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);

  const filter = (label: string, count: number, value?: Phase) => (
    <button key={label} type="button" aria-pressed={place.state === value} onClick={() => go({ state: value })}>
      {label} <b>{formatCount(count)}</b>
    </button>
  );
  const chip = (field: 'fleet' | 'node') =>
    place[field] && (
      <a class="chip" aria-label={`Stop listing only ${place[field]}`} href={hrefTo({ [field]: undefined })}>
        {place[field]} <Icon name="close" />
      </a>
    );
  return (
    <section class="servers" aria-label="Servers">
      <header class="heading">
        <h2>Servers</h2>
        {chip('fleet')}
        {chip('node')}
        {failuresProblem && <small title={failuresProblem}>Earlier failures cannot be read</small>}
      </header>
      <div class="card">
        <div class="toolbar">
          <SearchField
            label="Search servers"
            placeholder="Name, address, port or label…"
            shortcut="/"
            field={field}
            value={place.q}
            onInput={(q) => amend({ q })}
            onKeyDown={(event) => {
              if (event.key !== 'ArrowDown' && event.key !== 'Enter') return;
              event.preventDefault();
              grid.current?.focus();
            }}
          />
          <fieldset class="segments" aria-label="State">
            {filter('All', total)}
            {OFFERED.map((each) => filter(capitalised(each), counts[each] ?? 0, each))}
          </fieldset>
        </div>
        <ServerGrid
          scroller={grid}
          servers={shown}
          query={query}
          opened={place.server}
          onOpen={(server) => go({ server })}
        />
        {shown.length === 0 &&
          (total === 0 && !place.q ? (
            <Empty title="No servers yet">They appear here as soon as a Fleet starts them.</Empty>
          ) : (
            <Empty title="No server matches">Try fewer words, or another state, Fleet or namespace.</Empty>
          ))}
      </div>
    </section>
  );
}
