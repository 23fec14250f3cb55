// A checker that cannot fail proves nothing. Each bug here is planted by wrapping a port, and must be caught.
import { expect, test } from 'vitest';
import { ignoring } from '../../src/domain/errors.ts';
import { FLEETS, GAME_SERVERS, NODES } from '../../src/domain/kinds.ts';
import { withMetadata } from '../../src/domain/objects/meta.ts';
import { simulate } from './simulate.ts';

const MAX_SEEDS = 200;

const inStore = (replace) => ({ store: (real) => ({ ...real, ...replace(real) }) });
const inRuntime = (changes) => ({ runtime: (real) => Object.assign(real, changes) });

/** Writes over whatever is stored. */
const unguarded = (isChosen) =>
  inStore((real) => ({
    async update(kind, object, options) {
      if (kind !== GAME_SERVERS || !isChosen(object, options)) return real.update(kind, object, options);
      const { resourceVersion } = (await real.get(kind, object.metadata)).metadata;
      return real.update(kind, withMetadata(object, { resourceVersion }), options);
    },
  }));

const inRequests = (change) => ({
  allocator: (real) => ({ allocate: (request, caller) => real.allocate(change(request), caller) }),
});

test.each([
  {
    invariant: 1,
    bug: 'allocations are written without their guard',
    wrap: unguarded((_, options) => options?.urgent),
    why: /was given .*, which was Allocated/,
  },
  {
    invariant: 1,
    bug: 'idempotency keys are forgotten',
    wrap: inRequests((request) => ({ ...request, idempotencyKey: undefined })),
    why: /though it holds/,
  },
  {
    invariant: 1,
    bug: 'an allocation overfills a counter',
    wrap: inStore((real) => ({
      update(kind, object, options) {
        if (kind !== GAME_SERVERS || !options?.urgent) return real.update(kind, object, options);
        const counters = { ...object.status.counters, rooms: { count: 3, capacity: 2 } };
        return real.update(kind, { ...object, status: { ...object.status, counters } }, options);
      },
    })),
    why: /beyond a capacity/,
  },
  {
    invariant: 2,
    bug: 'an allocation is answered before it is stored',
    wrap: inStore((real) => ({
      async update(kind, object, options) {
        const written = real.update(kind, object, options);
        if (kind !== GAME_SERVERS || !options?.urgent) return written;
        written.catch(() => {});
        return object;
      },
    })),
    why: /that is not stored/,
  },
  {
    invariant: 2,
    bug: 'a broken watch goes unnoticed',
    wrap: inStore((real) => ({ watch: (...given) => real.watch(...given).catch(ignoring('ServiceUnavailable')) })),
    why: /knew it was stale/,
  },
  {
    invariant: 2,
    bug: 'a watch counts as open as soon as it is asked for',
    wrap: inStore((real) => ({
      watch(kind, query, onEvent, signal) {
        onEvent({ type: 'BOOKMARK', resourceVersion: query.resourceVersion });
        return real.watch(kind, query, onEvent, signal);
      },
    })),
    why: /had long heard nothing/,
  },
  {
    invariant: 3,
    bug: 'a scale-down is written without its guard',
    wrap: unguarded(({ status }) => status.state === 'Shutdown'),
    why: /its game was running, but it became Shutdown/,
  },
  {
    invariant: 4,
    bug: 'one machine is taken for many',
    wrap: inRuntime({ canRepeatHostPorts: true }),
    why: /both hold port/,
  },
  {
    invariant: 4,
    bug: 'a process is forgotten, not stopped',
    wrap: {
      runtime(real) {
        const forgotten = new Set();
        const peek = real.peek.bind(real);
        return Object.assign(real, {
          stop: async ({ name }) => void forgotten.add(name),
          peek: (server) => (forgotten.has(server.name) ? undefined : peek(server)),
        });
      },
    },
    why: /its process is not|has no server/,
  },
  {
    invariant: 5,
    bug: "a Fleet's status never reads back as it was written",
    wrap: inStore((real) => ({
      update: (kind, object, options) =>
        real.update(
          kind,
          kind === FLEETS && options?.subresource
            ? { ...object, status: { ...object.status, writtenAt: object.metadata.resourceVersion } }
            : object,
          options,
        ),
    })),
    why: /the writes do not stop/,
  },
  {
    invariant: 5,
    bug: 'a watch that expires is never started again',
    wrap: inStore((real) => ({ watch: (...given) => real.watch(...given).catch(() => new Promise(() => {})) })),
    why: /at rest|do not stop/,
  },
  {
    invariant: 5,
    bug: "a node's return goes unnoticed",
    wrap: inStore((real) => ({
      watch(kind, query, onEvent, signal) {
        const isReturn = ({ type, object }) => kind === NODES && type === 'MODIFIED' && !object.spec?.taints;
        return real.watch(kind, query, (event) => isReturn(event) || onEvent(event), signal);
      },
    })),
    why: /though its node is well/,
  },
  {
    invariant: 6,
    bug: 'a selector is widened to any build',
    wrap: inRequests((request) => ({
      ...request,
      selectors: request.selectors.map(({ matchLabels: { build, ...matchLabels }, ...rest }) => ({
        ...rest,
        matchLabels,
      })),
    })),
    why: /its selector does not match/,
  },
  {
    invariant: 6,
    bug: 'an unknown field of a selector is dropped',
    wrap: {
      admitAllocation: (real) => (manifest, namespace) => {
        const selectors = manifest.spec.selectors.map(({ matchLabel, ...known }) => known);
        return real({ ...manifest, spec: { ...manifest.spec, selectors } }, namespace);
      },
    },
    why: /was not refused/,
  },
  {
    invariant: 7,
    bug: 'a build that cannot serve is taken to be Ready',
    wrap: {
      runtime(real) {
        const peek = real.peek.bind(real);
        const asReady = (seen) => (seen?.phase.is === 'running' ? { ...seen, phase: { is: 'ready' } } : seen);
        return Object.assign(real, { peek: (server) => asReady(peek(server)) });
      },
    },
    why: /was given up for a build that|can take a match/,
  },
])('invariant $invariant is seen to break: $bug', async ({ invariant, wrap, why }) => {
  let failure;
  for (let seed = 1; seed <= MAX_SEEDS && !why.test(failure?.why); seed++) ({ failure } = await simulate(seed, wrap));
  expect(failure).toEqual({ invariant, why: expect.stringMatching(why) });
});
