import { useEffect, useState } from 'preact/hooks';
import { type Actions, HEARTBEAT_MS } from '../protocol.ts';

const RETRY_MS = 1500;

/** Moves the token out of the address bar, where a shared screen or a bookmark would give it away. */
export function takeTokenFromLink(): boolean {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return false;
  sessionStorage.setItem('token', token);
  history.replaceState(null, '', '/');
  return true;
}

const call = (path: string, init: RequestInit) =>
  fetch(`/api/${path}`, { ...init, headers: { authorization: `Bearer ${sessionStorage.getItem('token')}` } });

export async function act<K extends keyof Actions>(name: K, request: Actions[K]['request']) {
  const response = await call(name, { method: 'POST', body: JSON.stringify(request) }).catch(() => {
    throw new Error('"regatta dashboard" did not answer, so the change may or may not have been made');
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply as Actions[K]['reply'];
}

async function readLines(body: ReadableStream<BufferSource>, onLine: (line: string) => void): Promise<void> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    lines.forEach(onLine);
  }
}

function useIsVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  return isVisible;
}

export type Link = 'connecting' | 'live' | 'lost' | 'locked';

/**
 * Folds a stream's frames into a state, and reconnects. Each connection starts again from `empty`. A hidden tab lets
 * go, since a browser allows only six connections to a server.
 */
export function useFeed<State, Frame>(path: string, empty: State, apply: (state: State, frame: Frame) => State) {
  const [feed, setFeed] = useState<{ state: State; link: Link }>({ state: empty, link: 'connecting' });
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isVisible) return;
    let attempt: AbortController;
    let isOver = false;
    let timer: number;
    const after = (delayMs: number, action: () => void) => {
      clearTimeout(timer);
      timer = setTimeout(action, delayMs);
    };
    const read = async (): Promise<Link> => {
      attempt = new AbortController();
      const expectMore = () => after(4 * HEARTBEAT_MS, () => attempt.abort());
      expectMore();
      const response = await call(path, { signal: attempt.signal });
      if (!response.ok || !response.body) return response.status === 401 ? 'locked' : 'lost';
      let state = empty;
      await readLines(response.body, (line) => {
        expectMore();
        state = apply(state, JSON.parse(line));
        setFeed({ state, link: 'live' });
      });
      return 'lost';
    };
    const connect = async () => {
      const link = await read().catch((): Link => 'lost');
      if (isOver) return;
      setFeed(({ state }) => ({ state, link }));
      if (link === 'lost') after(RETRY_MS, connect);
    };
    void connect();
    return () => {
      isOver = true;
      clearTimeout(timer);
      attempt.abort();
    };
  }, [path, empty, apply, isVisible]);
  return feed;
}
