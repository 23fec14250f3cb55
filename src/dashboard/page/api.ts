import { useEffect, useRef, useState } from 'preact/hooks';
import { type Actions, type Focus, HEARTBEAT_MS, LOCKED, type Subscription } from '../protocol.ts';
import { applyFrame, NOTHING_KNOWN } from './state.ts';

const RETRY_MS = 1000;
const SILENCE_MS = 4 * HEARTBEAT_MS;
/** The first frame holds every server. */
const FIRST_FRAME_MS = 30_000;
const ACTION_MS = 15_000;

/** Moves the token out of the address bar, where a shared screen or a bookmark would give it away. */
export function takeTokenFromLink(): boolean {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return false;
  sessionStorage.setItem('token', token);
  history.replaceState(null, '', `/${sessionStorage.getItem('lockedPlace') || location.search}`);
  sessionStorage.removeItem('lockedPlace');
  return true;
}

const authorization = () => `Bearer ${sessionStorage.getItem('token')}`;

export async function act<K extends keyof Actions>(name: K, request: Actions[K]['request']) {
  const response = await fetch(`/api/${name}`, {
    method: 'POST',
    headers: { authorization: authorization() },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(ACTION_MS),
  }).catch(() => {
    throw new Error('no answer came, so the change may or may not be made');
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply as Actions[K]['reply'];
}

export type Link = 'connecting' | 'live' | 'lost' | 'locked';

/** Folds the stream's frames into a state, and reconnects. A hidden tab goes on, since its title tells of trouble. */
export function useStream(focus: Focus | undefined) {
  const [stream, setStream] = useState({ known: NOTHING_KNOWN, link: 'connecting' as Link });
  const socket = useRef<WebSocket>(null);
  const subscription = JSON.stringify({ authorization: authorization(), focus } satisfies Subscription);
  const latest = useRef(subscription);

  useEffect(() => {
    latest.current = subscription;
    if (socket.current?.readyState === WebSocket.OPEN) socket.current.send(subscription);
  }, [subscription]);

  useEffect(() => {
    let timer: number;
    const after = (delayMs: number, action: () => void) => {
      clearTimeout(timer);
      timer = setTimeout(action, delayMs);
    };
    const connect = () => {
      const attempt = new WebSocket(`ws://${location.host}/api/stream`);
      let known = NOTHING_KNOWN;
      const end = (link: Link) => {
        // A silent peer would never finish closing, so nothing waits for that.
        attempt.onmessage = attempt.onclose = null;
        attempt.close();
        setStream((stream) => ({ ...stream, link }));
        if (link === 'lost') return after(RETRY_MS, connect);
        clearTimeout(timer);
        // The link that unlocks this tab does not know where it was.
        sessionStorage.setItem('lockedPlace', location.search);
      };
      socket.current = attempt;
      after(FIRST_FRAME_MS, () => end('lost'));
      attempt.onopen = () => attempt.send(latest.current);
      attempt.onclose = ({ code }) => end(code === LOCKED ? 'locked' : 'lost');
      attempt.onmessage = ({ data }) => {
        known = applyFrame(known, JSON.parse(data));
        setStream({ known, link: 'live' });
        after(SILENCE_MS, () => end('lost'));
      };
    };
    connect();
  }, []);
  return stream;
}
