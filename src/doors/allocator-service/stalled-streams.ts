import { constants, type ServerHttp2Stream } from 'node:http2';
import { MAX_STALLED } from '../../domain/overload.ts';
import type { Screened } from '../../wire/listener.ts';

const SWEEP_MS = 1000;

/** Its request has not all come, or its refusal has not all been taken. To cut a success would lose its server. */
const awaitsClient = (stream: ServerHttp2Stream): boolean =>
  !stream.readableEnded || (stream.writableEnded && stream.sentHeaders[':status'] !== 200);

/**
 * All connections together have room for millions of streams, and each holds memory. So of those that have waited for
 * their clients through a whole sweep, only the newest are kept.
 */
export function withStalledStreamsLimited(serve: Screened['onStream']): Screened['onStream'] {
  const open = new Set<ServerHttp2Stream>();
  let suspects = new Set<ServerHttp2Stream>();
  let isCrowded = false;

  function sweep(): void {
    const waiting = [...open].filter(awaitsClient);
    for (const stream of waiting.filter((each) => suspects.has(each)).slice(0, -MAX_STALLED)) {
      // Only a request that has not all come is sure to have done nothing.
      if (!stream.readableEnded) stream.close(constants.NGHTTP2_REFUSED_STREAM);
      stream.destroy(new Error('the client has stalled'));
    }
    sweepLaterIfCrowded();
    suspects = new Set(isCrowded ? waiting : []);
  }

  function sweepLaterIfCrowded(): void {
    isCrowded = open.size > MAX_STALLED;
    if (isCrowded) setTimeout(sweep, SWEEP_MS).unref();
  }

  function forget(this: ServerHttp2Stream): void {
    open.delete(this);
  }

  return (stream, headers, peer) => {
    open.add(stream.on('close', forget));
    if (!isCrowded) sweepLaterIfCrowded();
    serve(stream, headers, peer);
  };
}
