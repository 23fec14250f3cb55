import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { FLUSH_PATH, type Unstored } from '../../domain/sdk/pending.ts';

/** Longer than a sidecar tries to write, and than one that cannot be asked waits between its tries. */
export const FLUSH_PATIENCE_MS = 3000;

/** Has a sidecar store what it holds, and says what it could not. Nothing, if it gives no answer. */
export async function askToFlush(sdkPort: number): Promise<Unstored | undefined> {
  const signal = AbortSignal.timeout(FLUSH_PATIENCE_MS);
  try {
    const call = request({ host: '127.0.0.1', port: sdkPort, method: 'POST', path: FLUSH_PATH, agent: false, signal });
    const [response] = await once(call.on('error', () => {}).end(), 'response');
    const answer = await json(response);
    return response.statusCode === 200 ? (answer as Unstored) : undefined;
  } catch {
    return undefined;
  }
}
