import type { Histogram } from './histogram.ts';

export type Labels = Readonly<Record<string, string>>;

/** Called at each scrape, to give every series of one metric. Neighbours may share `labels`, and differ in `more`. */
export type Read<Value> = (give: (value: Value, labels?: Labels, more?: Labels) => void) => void;

export type Family = { readonly name: string; readonly help: string } & (
  | { readonly type: 'counter' | 'gauge'; readonly read: Read<number> }
  | { readonly type: 'histogram'; readonly read: Read<Histogram> }
);

/** The metrics that a process publishes. It holds no values: a series exists for as long as its source gives it. */
export class Catalog {
  readonly #families: Set<Family>;
  readonly #signal: AbortSignal | undefined;

  constructor(families = new Set<Family>(), signal?: AbortSignal) {
    this.#families = families;
    this.#signal = signal;
  }

  /** What is added through the result is published only until the signal aborts. */
  until(signal: AbortSignal): Catalog {
    return new Catalog(this.#families, signal);
  }

  families(): Family[] {
    return [...this.#families];
  }

  counter(name: string, help: string, read: Read<number>): void {
    this.#add({ type: 'counter', name, help, read });
  }

  gauge(name: string, help: string, read: Read<number>): void {
    this.#add({ type: 'gauge', name, help, read });
  }

  histogram(name: string, help: string, read: Read<Histogram>): void {
    this.#add({ type: 'histogram', name, help, read });
  }

  #add(family: Family): void {
    if (this.#signal?.aborted) return;
    this.#families.add(family);
    this.#signal?.addEventListener('abort', () => this.#families.delete(family));
  }
}
