// Small pieces that several views use.
import type { ComponentChildren, Ref } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import type { Server } from './state.ts';

const ICONS = {
  check: 'M3 8.5l3.2 3L13 4.5',
  enlarge: 'M9.5 2.5h4v4M13.5 2.5L9 7M6.5 13.5h-4v-4M2.5 13.5L7 9',
  close: 'M4 4l8 8M12 4l-8 8',
  onward: 'M6 3.5L10.5 8 6 12.5',
  search: 'M10.5 10.5L14 14M12 7A5 5 0 112 7a5 5 0 0110 0z',
  theme: 'M13.5 9.5A6 6 0 016.5 2.5a6 6 0 107 7z',
  warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1',
};

export const Icon = ({ name }: { name: keyof typeof ICONS }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

export const IconButton = (props: { icon: keyof typeof ICONS; label: string; onClick(): void }) => (
  <button type="button" class="icon-button" aria-label={props.label} title={props.label} onClick={props.onClick}>
    <Icon name={props.icon} />
  </button>
);

export const StateBadge = ({ phase, state }: Pick<Server, 'phase' | 'state'>) => (
  <span class={`badge ${phase}`}>{state}</span>
);

/** A picture of numbers that are also given as text. What is left of `total` stays empty. */
export const Bar = ({ parts, total }: { parts: readonly (readonly [tone: string, size: number])[]; total: number }) => (
  <div class="bar" aria-hidden="true">
    {parts.map(
      ([tone, size]) => size > 0 && <i key={tone} class={tone} style={{ width: `${(100 * size) / total}%` }} />,
    )}
  </div>
);

/** One click selects all of it. */
export const Command = ({ text }: { text: string }) => <code class="command">{text}</code>;

interface SearchProps {
  readonly label: string;
  readonly placeholder: string;
  readonly value: string | undefined;
  readonly field?: Ref<HTMLInputElement>;
  readonly shortcut?: string;
  onInput(text: string): void;
  onKeyDown?(event: KeyboardEvent): void;
}

export const SearchField = ({ label, placeholder, value = '', field, shortcut, onInput, onKeyDown }: SearchProps) => (
  <label class="search">
    <Icon name="search" />
    <input
      ref={field}
      type="search"
      aria-label={label}
      aria-keyshortcuts={shortcut}
      placeholder={placeholder}
      spellcheck={false}
      value={value}
      onInput={({ currentTarget }) => onInput(currentTarget.value)}
      onKeyDown={onKeyDown}
    />
    {shortcut && <kbd>{shortcut}</kbd>}
  </label>
);

export const Problem = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <div class="problem">
    <Icon name="warning" />
    <p>
      <strong>{title}</strong> {children}
    </p>
  </div>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
);

interface DialogProps {
  readonly title: string;
  readonly confirm: string;
  readonly isDangerous?: boolean;
  readonly children: ComponentChildren;
  onConfirm(form: FormData): void;
  onClose(): void;
}

/** Focus starts on the first field, or else on Cancel, so that a stray Enter ends nothing. */
export function Dialog({ title, confirm, isDangerous, children, onConfirm, onClose }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector('input')?.select();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={`${id}-title`} aria-describedby={id} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onConfirm(new FormData(event.currentTarget));
          dialog.current?.close();
        }}
      >
        <h2 id={`${id}-title`}>{title}</h2>
        <div id={id} class="dialog-body">
          {children}
        </div>
        <footer>
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={`button ${isDangerous ? 'danger' : 'primary'}`}>
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
