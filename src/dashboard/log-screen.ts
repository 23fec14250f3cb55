import xterm, { type IBufferLine } from '@xterm/headless';
import { LOG_LINES, type LogLine, lengthOf, type Span } from './protocol.ts';

const COLUMNS = 250;
/** A longer line goes on in the next. */
const LINE_CHARACTERS = 16_384;

/** Codes that would hide earlier lines: erasing the screen, changing modes such as the alternate screen, and a reset. */
const IGNORED_CSI = [{ final: 'J' }, ...['J', 'h', 'l'].map((final) => ({ prefix: '?', final }))];

function spansOf(row: IBufferLine): Span[] {
  const spans: [text: string, colour?: number][] = [];
  const cell = row.getCell(0);
  let blanks = '';
  for (let column = 0; cell && row.getCell(column, cell); column++) {
    const text = cell.getChars();
    // A cell that was never written is a blank only if text follows. The second half of a wide character has no width.
    if (!text) blanks += ' '.repeat(cell.getWidth());
    if (!text) continue;
    const colour = cell.isFgPalette() && cell.getFgColor() < 16 ? cell.getFgColor() % 8 : undefined;
    const last = spans.at(-1);
    if (last && last[1] === colour) last[0] += blanks + text;
    else spans.push(colour === undefined ? [blanks + text] : [blanks + text, colour]);
    blanks = '';
  }
  return spans;
}

/** Reads a game's output as a terminal does. The terminal is one row high, so a line that has ended never changes. */
export class LogScreen {
  readonly #terminal = new xterm.Terminal({
    cols: COLUMNS,
    rows: 1,
    scrollback: 2 * LOG_LINES,
    convertEol: true,
    allowProposedApi: true,
    logLevel: 'off',
  });
  /** The line that is being written, without the row that the cursor is in. */
  #open: LogLine = { number: 0, spans: [] };

  constructor() {
    const { parser } = this.#terminal;
    for (const code of IGNORED_CSI) parser.registerCsiHandler(code, () => true);
    parser.registerEscHandler({ final: 'c' }, () => true);
  }

  /** Gives the lines that the output changed or added. */
  async write(output: Uint8Array): Promise<LogLine[]> {
    await new Promise<void>((resolve) => this.#terminal.write(output, resolve));
    const { active } = this.#terminal.buffer;
    const lines: LogLine[] = [];
    for (let index = 0; index < active.length; index++) {
      const [row, nextRow] = [active.getLine(index), active.getLine(index + 1)];
      const line = { number: this.#open.number, spans: [...this.#open.spans, ...(row ? spansOf(row) : [])] };
      const goesOn = nextRow?.isWrapped && lengthOf(line.spans) < LINE_CHARACTERS;
      if (nextRow) this.#open = goesOn ? line : { number: line.number + 1, spans: [] };
      if (!goesOn) lines.push(line);
    }
    this.#terminal.clear();
    return lines;
  }

  close(): void {
    this.#terminal.dispose();
  }
}
