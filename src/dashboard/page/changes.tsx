// Making a change: who may, and how it went.
import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { type ActionName, type Key, toRef } from '../protocol.ts';
import { capitalised } from './format.ts';
import { IconButton } from './parts.tsx';
import type { Known } from './state.ts';

const SHOWN_MS = { success: 6000, failure: 10_000 };

interface Notice {
  readonly text: string;
  readonly isFailure: boolean;
}

interface Changes {
  readonly rights: Known['rights'];
  readonly isLive: boolean;
  /** Runs a change, one at a time, and shows what it returns or throws. */
  perform(change: () => Promise<string | undefined>): void;
}

const Context = createContext<Changes>({ rights: [], isLive: false, perform() {} });

export const usePerform = () => useContext(Context).perform;

interface ActionProps {
  readonly action: ActionName;
  readonly on: Key;
  readonly label?: string;
  readonly isRisky?: boolean;
  readonly disabled?: boolean;
  readonly children: ComponentChildren;
  onClick(): void;
}

/** Absent for a user who may not take the action, and disabled while the page may be out of date. */
export function ActionButton({ action, on, label, isRisky, disabled, children, onClick }: ActionProps) {
  const { rights, isLive } = useContext(Context);
  const { namespace } = toRef(on);
  if (!rights.some(([where, actions]) => where === namespace && actions.includes(action))) return null;
  return (
    <button
      type="button"
      class={isRisky ? 'button risky' : 'button'}
      aria-label={label}
      disabled={disabled || !isLive}
      onClick={onClick}
    >
      {children}
    </button>
  );
}

export function ChangesProvider({ children, ...given }: Omit<Changes, 'perform'> & { children: ComponentChildren }) {
  const [notice, setNotice] = useState<Notice>();
  const [isBusy, setBusy] = useState(false);
  const [isRead, setRead] = useState(false);
  useEffect(() => {
    if (!notice) return setRead(false);
    if (isRead) return;
    const timer = setTimeout(() => setNotice(undefined), SHOWN_MS[notice.isFailure ? 'failure' : 'success']);
    return () => clearTimeout(timer);
  }, [notice, isRead]);

  const perform: Changes['perform'] = (change) => {
    if (isBusy) return setNotice({ text: 'Not done: the last change is still under way.', isFailure: true });
    setBusy(true);
    change()
      .then(
        (text) => setNotice(text ? { text, isFailure: false } : undefined),
        (error: Error) => setNotice({ text: capitalised(error.message), isFailure: true }),
      )
      .finally(() => setBusy(false));
  };

  return (
    <Context.Provider value={{ ...given, perform }}>
      {children}
      <div class="notices" role="status" onPointerEnter={() => setRead(true)} onPointerLeave={() => setRead(false)}>
        {notice && (
          <div class={`notice ${notice.isFailure ? 'failed' : 'ready'}`}>
            <p>{notice.text}</p>
            <IconButton icon="close" label="Dismiss" onClick={() => setNotice(undefined)} />
          </div>
        )}
      </div>
    </Context.Provider>
  );
}
