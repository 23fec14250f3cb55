// What the controllers rely on in every Runtime.
import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { admit } from '../../src/domain/admission/admit.ts';
import { bestAddressOf } from '../../src/domain/gameserver/addresses.ts';
import { GAME_SERVERS, NODES } from '../../src/domain/kinds.ts';
import { keyOf } from '../../src/domain/objects/meta.ts';
import type { Runtime } from '../../src/ports/runtime.ts';
import type { Store } from '../../src/ports/store.ts';
import { aGameServer } from '../support/objects.ts';

interface Subject {
  /** Where the runtime keeps its Nodes. */
  readonly store: Store;
  /** A new runtime over the same workloads, as after a restart of the control plane. */
  create(): Runtime;
  /** A container that runs Node.js with these arguments. Absent if the runtime runs nothing. */
  nodeWith?(args: string[]): object;
  readonly namespace?: string;
  /** Gives the server its uid, and stores it if sidecars need that. */
  save?(server: object): Promise<object>;
}

const STAYS = 'process.on("SIGTERM", () => process.exit()); setInterval(() => {}, 1000)';

export function runtimeContract(title: string, open: () => Promise<Subject>, { runsGames = true } = {}) {
  async function setUp() {
    const subject = await open();
    const { namespace = 'default', nodeWith = () => ({ image: 'unused' }) } = subject;
    const { save = async (draft) => ({ ...draft, metadata: { ...draft.metadata, uid: randomUUID() } }) } = subject;
    let latest: { runtime: Runtime; leave(): void };
    onTestFinished(async () => {
      for (const workload of [...latest.runtime.list()]) await latest.runtime.stop(workload);
      await expect.poll(() => [...latest.runtime.list()]).toEqual([]);
      latest.leave();
    }, 120_000);

    async function watch(stored = []) {
      const runtime = subject.create();
      const watching = new AbortController();
      /** What `peek` gave at the latest news of each server. */
      const told = new Map();
      await runtime.watch(stored, (server) => told.set(keyOf(server), runtime.peek(server) ?? 'gone'), watching.signal);
      latest = { runtime, leave: () => watching.abort() };
      return { ...latest, toldOf: ({ metadata }) => told.get(keyOf(metadata)) };
    }
    function aServer(script = STAYS) {
      const pod = { containers: [{ name: 'game', ...nodeWith(['-e', script]) }] };
      const spec = { ports: [], health: { disabled: true }, template: { spec: pod } };
      const draft = aGameServer({ namespace, name: `s-${randomUUID().slice(0, 8)}`, spec });
      return save(admit(GAME_SERVERS, draft, { nowMs: 0, portRanges: {} }));
    }
    return { store: subject.store, watch, aServer, ...(await watch()) };
  }

  const isPlaced = expect.objectContaining({ phase: { is: expect.stringMatching(/^(running|ready)$/) } });

  describe(`${title} as a Runtime`, () => {
    test('a workload starts once, on a Node with an address, and is told of until nothing of it is left', async () => {
      const { runtime, store, aServer, toldOf } = await setUp();
      const server = await aServer();
      const { name, uid } = server.metadata;
      expect([runtime.peek(server.metadata), await runtime.lookUp(server.metadata)]).toEqual([undefined, undefined]);

      await Promise.all([runtime.ensure(server), runtime.ensure(server)]);
      expect(runtime.peek(server.metadata)).toMatchObject({ name, serverUid: uid, isStopping: false });
      await expect.poll(() => toldOf(server)).toEqual(isPlaced);
      await runtime.ensure(server);
      const [workload, ...others] = runtime.list();
      expect([workload, await runtime.lookUp(server.metadata), others]).toEqual([isPlaced, isPlaced, []]);
      expect(bestAddressOf(await store.get(NODES, { name: workload.nodeName }))).toBeTruthy();

      await runtime.stop(workload);
      expect(runtime.peek(workload)?.isStopping ?? 'gone').not.toBe(false);
      await expect.poll(() => toldOf(server)).toBe('gone');
      await runtime.stop(workload);
      expect([[...runtime.list()], await runtime.lookUp(workload)]).toEqual([[], undefined]);
    });

    test('a later server of the same name neither gets nor stops the workload, and waits for it to go', async () => {
      const { runtime, aServer, toldOf } = await setUp();
      const server = await aServer();
      const heir = { ...server, metadata: { ...server.metadata, uid: randomUUID() } };
      await runtime.ensure(server);
      await expect.poll(() => toldOf(server)).toEqual(isPlaced);

      const refusal = await runtime.ensure(heir).catch((error) => error);
      expect(refusal?.reason).toMatch(/^(AlreadyExists|ServiceUnavailable)$/);
      await runtime.stop({ ...toldOf(server), serverUid: heir.metadata.uid });
      const workload = await runtime.lookUp(server.metadata);
      expect(workload).toMatchObject({ serverUid: server.metadata.uid, isStopping: false });

      await runtime.stop(workload);
      await expect.poll(() => toldOf(server)).toBe('gone');
      await runtime.ensure(heir);
      expect(runtime.peek(heir.metadata)).toMatchObject({ serverUid: heir.metadata.uid });
    });

    test('a workload outlives its watcher, and the next knows of it from the start', async () => {
      const first = await setUp();
      const server = await first.aServer();
      await first.runtime.ensure(server);
      await expect.poll(() => first.toldOf(server)).toEqual(isPlaced);
      const { nodeName, serverUid } = first.toldOf(server);
      first.leave();

      const { runtime, toldOf } = await first.watch([{ ...server, status: { state: 'Ready', nodeName } }]);
      expect([...runtime.list()]).toEqual([isPlaced]);
      expect(runtime.peek(server.metadata)).toMatchObject({ nodeName, serverUid, isStopping: false });
      await runtime.stop(runtime.peek(server.metadata));
      await expect.poll(() => toldOf(server)).toBe('gone');
      expect(first.toldOf(server)).toEqual(isPlaced);
    });

    // A simulated game never ends by itself.
    test.runIf(runsGames)('how a game ended is told, and kept for the next watcher until it is stopped', async () => {
      const first = await setUp();
      const servers = [await first.aServer('process.exit(0)'), await first.aServer('process.exit(7)')];
      const phases = [{ is: 'succeeded' }, { is: 'failed', why: expect.stringContaining('exited with code 7') }];
      for (const server of servers) await first.runtime.ensure(server);
      await expect.poll(() => servers.map((server) => first.toldOf(server)?.phase)).toEqual(phases);
      first.leave();

      const { runtime } = await first.watch(servers);
      expect(servers.map(({ metadata }) => runtime.peek(metadata)?.phase)).toEqual(phases);
    });
  });
}
