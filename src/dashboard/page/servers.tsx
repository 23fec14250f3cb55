import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { PHASES, type Phase } from '../protocol.ts';
import { capitalised, formatCount } from './format.ts';
import { type Server, search } from './overview.ts';
import { Empty, Icon } from './parts.tsx';
import { ServerGrid } from './server-grid.tsx';

interface ServersProps {
  readonly servers: readonly Server[];
  readonly failuresProblem: string | undefined;
  readonly fleet: string | undefined;
  readonly opened: string | undefined;
  onOpen(name: string): void;
  onAllFleets(): void;
}

const ALWAYS_OFFERED: readonly Phase[] = ['allocated', 'ready', 'starting', 'failed'];

export function Servers({ servers, failuresProblem, fleet, opened, onOpen, onAllFleets }: ServersProps) {
  const [text, setText] = useState('');
  const [phase, setPhase] = useState<Phase>();
  const field = useRef<HTMLInputElement>(null);
  const grid = useRef<HTMLDivElement>(null);
  const { shown, counts, total } = useMemo(() => search(servers, text, fleet, phase), [servers, text, fleet, phase]);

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
    <button key={label} type="button" aria-pressed={phase === value} onClick={() => setPhase(value)}>
      {label} <b>{formatCount(count)}</b>
    </button>
  );
  const offered = PHASES.filter((each) => counts[each] || each === phase || ALWAYS_OFFERED.includes(each));
  return (
    <section class="servers" aria-label="Servers">
      <header class="heading">
        <h2>Servers</h2>
        {fleet && (
          <button type="button" class="chip" aria-label={`Stop listing only ${fleet}`} onClick={onAllFleets}>
            {fleet} <Icon name="close" />
          </button>
        )}
        {failuresProblem && <small title={failuresProblem}>Earlier failures cannot be read</small>}
      </header>
      <div class="card">
        <div class="toolbar">
          <label class="search">
            <Icon name="search" />
            <input
              ref={field}
              type="search"
              aria-label="Search servers"
              aria-keyshortcuts="/"
              placeholder="Name, address, label…"
              spellcheck={false}
              value={text}
              onInput={({ currentTarget }) => setText(currentTarget.value)}
              onKeyDown={(event) => {
                if (event.key !== 'ArrowDown' && event.key !== 'Enter') return;
                event.preventDefault();
                grid.current?.focus();
              }}
            />
            <kbd>/</kbd>
          </label>
          <fieldset class="segments" aria-label="State">
            {filter('All', total)}
            {offered.map((each) => filter(capitalised(each), counts[each] ?? 0, each))}
          </fieldset>
        </div>
        <ServerGrid
          scroller={grid}
          servers={shown}
          query={`${fleet} ${phase} ${text}`}
          opened={opened}
          onOpen={onOpen}
        />
        {shown.length === 0 &&
          (servers.length === 0 ? (
            <Empty title="No servers yet">They appear here as soon as a Fleet starts them.</Empty>
          ) : (
            <Empty title="No server matches">Try fewer words, or another state or Fleet.</Empty>
          ))}
      </div>
    </section>
  );
}
