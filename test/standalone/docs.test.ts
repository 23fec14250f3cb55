import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const ROOT = new URL('../../', import.meta.url);
const PAGES = [
  'README.md',
  ...readdirSync(new URL('docs', ROOT)).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

const proseOf = (page) => readFileSync(page, 'utf8').replace(/^```.*?^```$/gms, '');

const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)$/gm), ([, heading]) => {
    const words = heading.toLowerCase().replace(/[^\w -]/g, '');
    return `#${words.replaceAll(' ', '-')}`;
  });

const isDead = (link) => !existsSync(link) || (link.hash !== '' && !anchorsOf(link).includes(link.hash));

test.each(PAGES)('each relative link in %s leads to a file, and to its heading', (path) => {
  const page = new URL(path, ROOT);
  const links = Array.from(proseOf(page).matchAll(/\]\((?!\w+:)([^)]+)\)/g), ([, link]) => link);
  expect(links.filter((link) => isDead(new URL(link, page)))).toEqual([]);
});
