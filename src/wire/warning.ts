// An allocation is already made when its headers are written, so no text may make them invalid or too large to read.
const MAX_WARNINGS = 5;
/** Proxies allow as little as 4 KiB for all headers. */
const MAX_CHARACTERS_IN_ALL = 3000;

const toEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Values for the `Warning` header, which kubectl and client-go show to the user. */
export function toWarningHeaders(warnings: readonly string[]): string[] {
  const shown =
    warnings.length > MAX_WARNINGS
      ? [...warnings.slice(0, MAX_WARNINGS - 1), `and ${warnings.length - MAX_WARNINGS + 1} more warnings`]
      : warnings;
  const room = Math.floor(MAX_CHARACTERS_IN_ALL / shown.length);
  return shown.map((warning) => {
    const text = warning.replace(/[^ -~]/g, toEscape).replace(/["\\]/g, '\\$&');
    // A cut must not leave half of an escape.
    return `299 - "${text.length > room ? `${text.slice(0, room).replace(/(?<!\\)\\+$/, '')}...` : text}"`;
  });
}

export const fromWarningHeader = (header: string | string[] | undefined): string[] =>
  Array.from(String(header ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g), ([, text = '']) =>
    text.replace(/\\(.)/g, '$1'),
  );
