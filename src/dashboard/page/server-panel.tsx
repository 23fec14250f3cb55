import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { LOG_CHARACTERS, LOG_LINES, type ServerDetail, type ServerFrame } from '../protocol.ts';
import { act, useFeed } from './api.ts';
import { formatAge } from './format.ts';
import type { Perform } from './notices.tsx';
import { toServer } from './overview.ts';
import { Dialog, IconButton, Problem, StateBadge } from './parts.tsx';
import { Events, Facts, Part } from './server-facts.tsx';

interface Changes {
  readonly canAct: boolean;
  readonly perform: Perform;
}

type Known = Omit<ServerFrame, 'log'> & { readonly logText: string };

const NOTHING_KNOWN: Known = { logText: '' };

function applyFrame(known: Known, { log, ...rest }: ServerFrame): Known {
  if (!log) return { ...known, ...rest };
  const lines = ((log.isFresh ? '' : known.logText) + log.text).slice(-LOG_CHARACTERS).split('\n');
  return { ...known, ...rest, logText: lines.slice(-LOG_LINES - 1).join('\n') };
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours are noise here.
const COLOURS = /\u001b\[[\d;]*m/g;

function Log({ text, note }: { text: string; note?: string }) {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <Part title="Log">
      {text && (
        <pre
          ref={box}
          class="log"
          role="log"
          aria-label="What the game wrote"
          aria-live="off"
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls.
          tabIndex={0}
          onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
            isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8;
          }}
        >
          {text.replace(COLOURS, '')}
        </pre>
      )}
      <small>{note || (text ? 'Following.' : 'The game has written nothing yet.')}</small>
    </Part>
  );
}

function ShutDown({ detail, canAct, perform }: Changes & { detail: ServerDetail }) {
  const { name, phase } = toServer(detail.row);
  const { uid } = detail;
  // The question is about the server that was on show when it was asked, even if another takes its name.
  const [askedUid, setAskedUid] = useState<string>();
  const shutDown = (uid: string, mayEndMatch: boolean) =>
    perform(async () => {
      const { outcome } = await act('shut-down', { name, uid, mayEndMatch });
      if (outcome === 'ended') return `Shut down ${name}.`;
      setAskedUid(uid);
    });
  const isInUse = phase === 'allocated' || phase === 'reserved';
  return (
    <>
      {uid && (
        <button
          type="button"
          class="button risky"
          disabled={!canAct || phase === 'leaving'}
          onClick={({ detail: clicks }) => clicks < 2 && (isInUse ? setAskedUid(uid) : shutDown(uid, false))}
        >
          Shut down
        </button>
      )}
      {askedUid && (
        <Dialog
          title="End this match?"
          confirm="End the match"
          isDangerous
          onConfirm={() => shutDown(askedUid, true)}
          onClose={() => setAskedUid(undefined)}
        >
          <p>
            <code>{name}</code> is in use. Shutting it down disconnects its players, and cannot be undone.
          </p>
        </Dialog>
      )}
    </>
  );
}

function Summary({ detail, ...changes }: Changes & { detail: ServerDetail }) {
  const { phase, state, node, sinceMs, isGone } = toServer(detail.row);
  return (
    <div class="summary">
      <StateBadge phase={phase} state={state} />
      <small>
        {isGone ? 'Failed' : 'Created'} {formatAge(sinceMs)} ago{node && ` on ${node}`}
      </small>
      <ShutDown detail={detail} {...changes} />
    </div>
  );
}

export function ServerPanel({ name, onClose, ...changes }: Changes & { name: string; onClose(): void }) {
  const { detail, events, logText, logNote } = useFeed(`servers/${name}`, NOTHING_KNOWN, applyFrame).state;
  const failure = detail && toServer(detail.row).failure;
  const body = useRef<HTMLDivElement>(null);
  const [opener] = useState(document.activeElement);
  const close = () => {
    if (opener instanceof HTMLElement) opener.focus();
    onClose();
  };
  useLayoutEffect(() => body.current?.focus(), []);
  useLayoutEffect(() => {
    const onKey = ({ key, target }: KeyboardEvent) => {
      // A dialog and a search field have their own use for Escape.
      if (key === 'Escape' && !(target instanceof Element && target.closest('dialog, input'))) close();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  });
  return (
    <aside class="panel" aria-label={`Server ${name}`}>
      <div ref={body} class="panel-body" tabIndex={-1}>
        <header>
          <h2>{name}</h2>
          <IconButton icon="close" label="Close details" onClick={close} />
          {detail && <Summary detail={detail} {...changes} />}
        </header>
        {failure && <Problem title="Why it failed">{failure}</Problem>}
        {detail && <Facts {...detail} />}
        {events && <Events {...events} />}
        {events && <Log text={logText} note={logNote} />}
      </div>
    </aside>
  );
}
