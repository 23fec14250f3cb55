import type { Advisers } from '../../ports/advisers.ts';
import { parseJson } from '../../wire/body.ts';
import { fetchBody } from './fetch.ts';
import { WasmAdviser, type WasmSetup } from './wasm-adviser.ts';
import { MAX_REPLY_BYTES } from './wasm-protocol.ts';

export const createAdvisers = (setup: WasmSetup): Advisers => ({
  webhook: (endpoint, signal) => async (json) =>
    parseJson(await fetchBody(endpoint, { json, limitBytes: MAX_REPLY_BYTES, clock: setup.clock, signal })),
  wasm(policy, signal) {
    const adviser = new WasmAdviser(policy, setup, signal);
    return (review) => adviser.ask(review);
  },
});
