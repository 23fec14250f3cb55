import { readFileSync } from 'node:fs';

/** The text of each block of one language in a page of docs/. */
export const codeBlocksOf = (page: string, language: string): string[] =>
  Array.from(
    readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8').matchAll(/^```(\w*)\n(.*?)^```$/gms),
  ).flatMap(([, found, text]) => (found === language ? [text] : []));
