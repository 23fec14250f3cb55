// The two ways to ask an allocator. Bodies are built once, so that the client takes little CPU from what it measures.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

const FLEET_LABEL = 'agones.dev/fleet';
const MATCH_SLOT = '#'.repeat(8);

const part = (number, ...contents) =>
  new BinaryWriter()
    .tag(number, WireType.LengthDelimited)
    .bytes(Buffer.concat(contents.map((content) => Buffer.from(content))))
    .finish();
const one = (number) => new BinaryWriter().tag(number, WireType.Varint).uint32(1).finish();
const entry = (number, key, value) => part(number, part(1, key), part(2, value));

export function frame(...parts) {
  const framed = Buffer.concat([Buffer.alloc(5), ...parts]);
  framed.writeUInt32BE(framed.length - 5, 1);
  return framed;
}

function nameIn(framed) {
  const reader = new BinaryReader(framed.subarray(5));
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === 2) return reader.string();
    reader.skip(type);
  }
}

/** A match takes a Ready server and labels it. A seat takes one of `players`, on a server in use if one has room. */
export const PROTOCOLS = {
  grpc: {
    headers: { ':path': '/allocation.AllocationService/Allocate', 'content-type': 'application/grpc', te: 'trailers' },
    toBody({ namespace, fleet, isSeat }) {
      const inFleet = entry(1, FLEET_LABEL, fleet);
      if (!isSeat) return frame(part(1, namespace), part(7, entry(1, 'match', MATCH_SLOT)), part(8, inFleet));
      const increment = Buffer.concat([part(1, part(1, 'Increment')), part(2, one(1))]);
      const inUse = part(8, inFleet, one(2), entry(4, 'players', one(3)));
      return frame(part(1, namespace), inUse, part(8, inFleet), entry(10, 'players', increment));
    },
    read: (headers, body) =>
      headers['grpc-status'] === '0'
        ? { name: nameIn(body) }
        : { failure: `gRPC ${headers['grpc-status']} ${decodeURIComponent(headers['grpc-message'] ?? '')}` },
  },
  rest: {
    headers: { ':path': '/gameserverallocation', 'content-type': 'application/json' },
    toBody({ namespace, fleet }) {
      const gameServerSelectors = [{ matchLabels: { [FLEET_LABEL]: fleet } }];
      return Buffer.from(
        JSON.stringify({ namespace, gameServerSelectors, metadata: { labels: { match: MATCH_SLOT } } }),
      );
    },
    read: (headers, body) =>
      headers[':status'] === 200
        ? { name: JSON.parse(body).gameServerName }
        : { failure: `HTTP ${headers[':status']} ${body}` },
  },
};

/** Gives each match a label of its own, as a matchmaker would. */
export function numbered(body) {
  const slot = body.indexOf(MATCH_SLOT);
  return (index) => {
    if (slot < 0) return body;
    const copy = Buffer.from(body);
    copy.write(String(index).padStart(MATCH_SLOT.length, '0'), slot);
    return copy;
  };
}
