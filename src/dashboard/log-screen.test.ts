import { expect, test } from 'vitest';
import { LogScreen } from './log-screen.ts';

async function read(...chunks: (string | Buffer)[]) {
  const screen = new LogScreen();
  const lines = [];
  for (const chunk of chunks) {
    for (const { number, spans } of await screen.write(Buffer.from(chunk))) lines[number] = spans;
  }
  screen.close();
  return lines;
}

const wide = `${'x'.repeat(249)}港 ${'y'.repeat(400)}`;

test.each([
  { rule: 'a carriage return writes over the line', chunks: ['10%\r', '100%\r\nnext'], text: '100%\nnext' },
  { rule: 'erasing and character sets leave no mark', chunks: ['waiting\r\x1b[Kup\x1b(B\x1b[m\n'], text: 'up\n' },
  { rule: 'a code may be split between chunks', chunks: ['a\x1b[', '0Kb'], text: 'ab' },
  { rule: 'a character may be too', chunks: [Buffer.from([0xc3]), Buffer.from([0xa9])], text: 'é' },
  { rule: 'a long line stays one', chunks: [wide.slice(0, 300), wide.slice(300), '\nz'], text: `${wide}\nz` },
  { rule: 'nothing hides earlier lines', chunks: ['one\n\x1b[3J\x1bc\x1b[?1049h\x1b[2Atwo\n'], text: 'one\ntwo\n' },
  { rule: 'tabs and empty lines stay', chunks: ['a\tb\n\n  c'], text: 'a       b\n\n  c' },
])('$rule', async ({ chunks, text }) =>
  expect((await read(...chunks)).map((spans) => spans.map(([part]) => part).join('')).join('\n')).toBe(text),
);

test('colours are kept', async () => expect(await read('\x1b[1;31mbad\x1b[0m map')).toEqual([[['bad', 1], [' map']]]));
