import { useEffect, useState } from 'preact/hooks';
import { capitalised } from './format.ts';
import { IconButton } from './parts.tsx';

const SHOWN_MS = 6000;

interface Notice {
  readonly text: string;
  readonly isFailure: boolean;
}

/** Runs a change, one at a time, and shows what it returns or throws. */
export type Perform = (change: () => Promise<string | undefined>) => void;

export function useNotices() {
  const [notice, setNotice] = useState<Notice>();
  const [isBusy, setBusy] = useState(false);
  useEffect(() => {
    // A failure stays until it has been read.
    if (!notice || notice.isFailure) return;
    const timer = setTimeout(() => setNotice(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  const perform: Perform = (change) => {
    if (isBusy) return setNotice({ text: 'Not done: the last change is still under way.', isFailure: true });
    setBusy(true);
    change()
      .then(
        (text) => setNotice(text ? { text, isFailure: false } : undefined),
        (error: Error) => setNotice({ text: capitalised(error.message), isFailure: true }),
      )
      .finally(() => setBusy(false));
  };

  const notices = (
    <div class="notices" role="status">
      {notice && (
        <div class={`notice ${notice.isFailure ? 'failed' : 'ready'}`}>
          <p>{notice.text}</p>
          <IconButton icon="close" label="Dismiss" onClick={() => setNotice(undefined)} />
        </div>
      )}
    </div>
  );
  return { perform, notices };
}
