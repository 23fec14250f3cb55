// biome-ignore-all lint/a11y/useSemanticElements: a table's rows cannot be positioned one by one.
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active row.
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid handles the keys for its rows.
import type { RefObject } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { formatAge } from './format.ts';
import { StateBadge } from './parts.tsx';
import type { Server } from './state.ts';
import { useSteady } from './steady.ts';

/** As in the style sheet. The header is as high as a row. */
const ROW_PX = 36;
const SPARE_ROWS = 10;
const COLUMNS = ['name', 'state', 'fleet', 'address', 'node', 'labels', 'players', 'age'] as const;

interface GridProps {
  readonly scroller: RefObject<HTMLDivElement | null>;
  readonly servers: readonly Server[];
  /** A change of this goes back to the top. */
  readonly query: string;
  readonly opened: string | undefined;
  onOpen(key: string): void;
}

function textOf(server: Server, column: (typeof COLUMNS)[number]): string {
  if (column === 'age') return formatAge(server.sinceMs);
  if (column === 'fleet' && server.isWorld) return 'world';
  return String(server[column] ?? '');
}

function Cell({ server, column }: { server: Server; column: (typeof COLUMNS)[number] }) {
  const text = textOf(server, column);
  return (
    <div role="gridcell" class={column} title={column === 'name' ? server.key : text}>
      {column === 'state' ? <StateBadge phase={server.phase} state={text} /> : text}
    </div>
  );
}

/** Why a server ended matters more than where it was, so that is written across the columns from its address on. */
function Cells({ server }: { server: Server }) {
  const cell = (column: (typeof COLUMNS)[number]) => <Cell key={column} server={server} column={column} />;
  if (!server.cause) return <>{COLUMNS.map(cell)}</>;
  return (
    <>
      {COLUMNS.slice(0, 3).map(cell)}
      <div role="gridcell" aria-colspan={4} class="cause" title={server.cause}>
        {server.cause}
      </div>
      {cell('age')}
    </>
  );
}

/** Only the rows in view exist, so the page costs the same however many servers there are. */
export function ServerGrid({ scroller, servers: latest, query, opened, onOpen }: GridProps) {
  const { items: servers, departed, holding } = useSteady(latest, query);
  const [topRow, setTopRow] = useState(0);
  const [pageRows, setPageRows] = useState(1);
  const [cursor, setCursor] = useState({ key: '', index: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) =>
      setPageRows(Math.max(1, Math.floor((entry?.contentRect.height ?? 0) / ROW_PX) - 1)),
    );
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, [scroller]);
  useLayoutEffect(() => {
    scroller.current?.scrollTo(0, 0);
    setCursor({ key: '', index: 0 });
  }, [scroller, query]);

  // If the active server has gone, the next one takes its place.
  const found = cursor.key ? servers.findIndex(({ key }) => key === cursor.key) : -1;
  const active = found < 0 ? Math.min(cursor.index, servers.length - 1) : found;

  const onKeyDown = (event: KeyboardEvent) => {
    const steps = new Map(
      Object.entries({ ArrowDown: 1, ArrowUp: -1, PageDown: pageRows, PageUp: -pageRows, Enter: 0, ' ': 0 }),
    );
    const step = steps.set('Home', -Infinity).set('End', Infinity).get(event.key);
    const index = Math.max(0, Math.min(active + (step ?? 0), servers.length - 1));
    const [server, box] = [servers[index], scroller.current];
    if (step === undefined || !server || !box) return;
    event.preventDefault();
    setCursor({ key: server.key, index });
    box.scrollTop = Math.min(index * ROW_PX, Math.max(box.scrollTop, (index + 2) * ROW_PX - box.clientHeight));
    if (step === 0) onOpen(server.key);
  };

  const first = Math.max(0, Math.min(topRow, servers.length - pageRows) - SPARE_ROWS);
  const inView = servers.slice(first, first + pageRows + 2 * SPARE_ROWS);
  const activeInView = inView[active - first];
  return (
    <div
      ref={scroller}
      class="grid"
      role="grid"
      tabIndex={0}
      aria-label="Game servers"
      aria-rowcount={servers.length + 1}
      aria-activedescendant={activeInView && `row-${activeInView.key}`}
      onKeyDown={onKeyDown}
      {...holding}
      onScroll={({ currentTarget }) => setTopRow(Math.floor(currentTarget.scrollTop / ROW_PX))}
    >
      <div role="row" aria-rowindex={1} class="row head">
        {COLUMNS.map((column) => (
          <div key={column} role="columnheader" class={column}>
            {column}
          </div>
        ))}
      </div>
      <div role="rowgroup" style={{ height: `${servers.length * ROW_PX}px` }}>
        {inView.map((server, offset) => (
          <div
            key={server.key}
            id={`row-${server.key}`}
            role="row"
            class={server === activeInView ? 'row active' : 'row'}
            aria-rowindex={first + offset + 2}
            aria-selected={server.key === opened}
            aria-disabled={departed.has(server.key)}
            style={{ top: `${(first + offset) * ROW_PX}px` }}
            onClick={() => {
              setCursor({ key: server.key, index: first + offset });
              onOpen(server.key);
            }}
          >
            <Cells server={server} />
          </div>
        ))}
      </div>
    </div>
  );
}
