// Tiny Extism plug-ins, assembled here so that the tests need no compiler.
const [I32, I64] = [0x7f, 0x7e];

function leb(value: number, isSigned = false): number[] {
  const [low, rest] = [value % 128, Math.floor(value / 128)];
  return rest > 0 || (isSigned && low >= 64) ? [low | 128, ...leb(rest, isSigned)] : [low];
}
const vector = (items) => [...leb(items.length), ...items.flat()];
const name = (text) => vector([...Buffer.from(text)]);
const section = (id, items) => [id, ...vector(vector(items))];

const EXTISM = 'extism:host/env';
const IMPORTS = [
  [EXTISM, 'alloc', [I64], [I64]],
  [EXTISM, 'length', [I64], [I64]],
  [EXTISM, 'store_u8', [I64, I32], []],
  [EXTISM, 'output_set', [I64, I64], []],
  [EXTISM, 'error_set', [I64], []],
  [EXTISM, 'config_get', [I64], [I64]],
  [EXTISM, 'var_get', [I64], [I64]],
  [EXTISM, 'var_set', [I64, I64], []],
  [EXTISM, 'http_request', [I64, I64], [I64]],
  ['wasi_snapshot_preview1', 'fd_prestat_get', [I32, I32], [I32]],
] as const;

export const i32 = (value) => [0x41, leb(value, true)];
export const i64 = (value) => [0x42, leb(value, true)];
export const call = (host, ...args) => [args, 0x10, IMPORTS.findIndex(([, field]) => field === host)];
export const drop = (value) => [value, 0x1a];
export const forever = (...body) => [0x03, 0x40, body, 0x0c, 0, 0x0b];
export const ifZero = (value, then, otherwise) => [value, 0x50, 0x04, 0x40, then, 0x05, otherwise, 0x0b];
export const widen = (value) => [value, 0xad];
export const trap = [0x00];
/** Grows the memory and writes to all of it. */
export const fillPages = (pages) => [drop([i32(pages), 0x40, 0]), i32(0), i32(1), i32(pages * 65536), 0xfc, 0x0b, 0];

const [get, set] = [
  [0x20, 0],
  [0x21, 0],
];
/** The address of a new block that holds the text. */
export const text = (value) => [
  [call('alloc', i64(value.length)), set],
  [...Buffer.from(value)].map((byte, at) => call('store_u8', [get, i64(at), 0x7c], i32(byte))),
  get,
];
export const output = (address) => [address, set, call('output_set', get, call('length', get))];

/** A module whose `scale` runs the code. */
export function aModule(...code): Buffer {
  const types = [...IMPORTS.map(([, , takes, gives]) => [takes, gives]), [[], [I32]]];
  const body = [vector([[1, I64]]), code, i32(0), 0x0b].flat(Infinity);
  return Buffer.from([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(
      1,
      types.map(([takes, gives]) => [0x60, ...vector(takes), ...vector(gives)]),
    ),
    ...section(
      2,
      IMPORTS.map(([module, field], index) => [...name(module), ...name(field), 0, index]),
    ),
    ...section(3, [IMPORTS.length]),
    ...section(5, [[0, 1]]),
    ...section(7, [
      [...name('scale'), 0, IMPORTS.length],
      [...name('memory'), 2, 0],
    ]),
    ...section(10, [vector(body)]),
  ]);
}

/** Answers with its `reply` setting. */
export const PARROT = aModule(output(call('config_get', text('reply'))));
