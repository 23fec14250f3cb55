import { constants } from 'node:http2';
import { REQUEST_TIMEOUT_MS, type StreamHandler } from '../../wire/listener.ts';

/** Real requests are a few hundred bytes. Those up to this size are never refused for what others hold. */
const SMALL_BYTES = 16 * 1024;
export const MAX_HELD_BYTES = 64 * 1024 * 1024;

/** One connection has room for a thousand requests of a megabyte, so large ones share a budget until they close. */
export function withLargeRequestsLimited(serve: StreamHandler): StreamHandler {
  let heldBytes = 0;
  return (stream, headers) => {
    let excessBytes = -SMALL_BYTES;
    let countedBytes = 0;
    stream.on('data', ({ length }: Buffer) => {
      excessBytes += length;
      if (excessBytes <= 0 || stream.closed) return;
      // Nothing has been done yet, and this code tells the client so.
      const refuse = () => stream.close(constants.NGHTTP2_REFUSED_STREAM);
      if (countedBytes === 0) {
        const timer = setTimeout(() => stream.readableEnded || refuse(), REQUEST_TIMEOUT_MS);
        stream.once('close', () => {
          clearTimeout(timer);
          heldBytes -= countedBytes;
        });
      }
      heldBytes += excessBytes - countedBytes;
      countedBytes = excessBytes;
      if (heldBytes > MAX_HELD_BYTES) refuse();
    });
    serve(stream, headers);
  };
}
