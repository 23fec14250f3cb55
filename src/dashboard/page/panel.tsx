// What the panels of a server and of a Fleet share.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type EventView, type Key, type Listing, toRef } from '../protocol.ts';
import { formatCount, formatTime } from './format.ts';
import { IconButton } from './parts.tsx';

interface PanelProps {
  readonly kind: string;
  readonly id: Key;
  readonly summary: ComponentChildren;
  readonly children: ComponentChildren;
  onClose(): void;
}

export function SidePanel({ kind, id, summary, children, onClose }: PanelProps) {
  const { namespace, name } = toRef(id);
  const body = useRef<HTMLDivElement>(null);
  const [opener] = useState(document.activeElement);
  const close = () => {
    if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    onClose();
  };
  useLayoutEffect(() => body.current?.focus(), []);
  useLayoutEffect(() => {
    const onKey = ({ key, target }: KeyboardEvent) => {
      // A dialog, a search field and an enlarged log have their own use for Escape.
      if (key === 'Escape' && !(target instanceof Element && target.closest('dialog, input, .enlarged'))) close();
    };
    addEventListener('keydown', onKey, { capture: true });
    return () => removeEventListener('keydown', onKey, { capture: true });
  });
  return (
    <aside class="panel" aria-label={`${kind} ${name}`}>
      <div ref={body} class="panel-body" tabIndex={-1}>
        <header>
          <div>
            <small>
              {kind} in {namespace}
            </small>
            <h2>{name}</h2>
          </div>
          <IconButton icon="close" label="Close details" onClick={close} />
          <div class="summary">{summary}</div>
        </header>
        {children}
      </div>
    </aside>
  );
}

export const Part = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <section class="part" aria-label={title}>
    <h3>{title}</h3>
    {children}
  </section>
);

export const Events = ({ items, problem }: Listing<EventView>) => (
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
