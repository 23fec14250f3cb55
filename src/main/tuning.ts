import { executionAsyncResource } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';

const kept: object[] = [];

/** For a process that holds many objects for long, and must be quick from its first burst of requests. */
export function tuneV8(garbagePercent: number): void {
  // Left alone, V8 lets garbage pile up to three times what is in use, and seldom gives that memory back.
  setFlagsFromString(`--heap-growing-percent=${garbagePercent}`);
  // With less inlining the compiler takes a third less CPU, and its code is no slower.
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=200');
  // All that protobuf-es creates at start-up lives on, so V8 would put each request straight into the old generation.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // A young collection is short, and would else wait for helper threads that games have pushed off the CPU.
  setFlagsFromString('--no-parallel-scavenge');
  // A full collection that finds no tick drops their hidden class, and from then on `nextTick` is several times slower.
  process.nextTick(() => kept.push(executionAsyncResource()));
}
