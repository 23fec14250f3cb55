import type { ServerResponse } from 'node:http';
import type { Clock } from '../ports/clock.ts';
import { writeChunk } from './reply.ts';

const BYTES_PER_WRITE = 256 * 1024;

/** Lines that wait for one reader. They are shared with other readers, and copied only on their way out. */
export class Backlog {
  readonly #lines: Buffer[] = [];
  #isEnded = false;
  #wake = () => {};
  sizeBytes = 0;

  add(line: Buffer): void {
    this.#lines.push(line);
    this.sizeBytes += line.length;
    this.#wake();
  }

  end(): void {
    this.#isEnded = true;
    this.#wake();
  }

  /** Writes lines as they come, and ends the response after the last. */
  async pourInto(response: ServerResponse, clock: Clock): Promise<void> {
    while (!response.destroyed && !(this.#isEnded && this.#lines.length === 0)) {
      if (this.#lines.length > 0) await writeChunk(response, this.#takeSome(), clock);
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    response.end();
  }

  #takeSome(): Buffer {
    let [count, bytes] = [0, 0];
    for (const line of this.#lines) {
      count++;
      bytes += line.length;
      if (bytes >= BYTES_PER_WRITE) break;
    }
    this.sizeBytes -= bytes;
    return Buffer.concat(this.#lines.splice(0, count), bytes);
  }
}
