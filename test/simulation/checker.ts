// Judges each stored change and each answer. It shares no matching or counting with the product.
import { GAME_SERVERS, SETS } from '../../src/domain/kinds.ts';
import { FLEET_LABEL, NODE_LOST_ANNOTATION } from '../../src/domain/objects/well-known.ts';
import { PODS } from '../../src/domain/pod/pod.ts';
import { WRITE_ID_ANNOTATION } from '../../src/domain/sdk/pending.ts';
import { stampOf } from './game.ts';
import { hostPortOf } from './hosts.ts';

/** Answers that promise that the request took no server. */
const TOOK_NOTHING = ['UnAllocated', 'Contention', 'ServiceUnavailable', 'Timeout', 'Cancelled'];

const LONGEST_SILENCE_MS = 5000;

const isIn = (server, ...states) => states.includes(server?.status.state) && !server.metadata.deletionTimestamp;
export const isHeld = (server) => isIn(server, 'Allocated', 'Reserved');

const playersOf = ({ status }) => status.lists.players.values;
const ownerUidOf = ({ metadata }) => metadata.ownerReferences?.[0].uid;
const writeIdOf = ({ metadata }) => metadata.annotations[WRITE_ID_ANNOTATION];

const hasLabels = ({ metadata: { labels } }, { fleet, build = labels.build }) =>
  labels[FLEET_LABEL] === fleet && labels.build === build;

export const isClosed = ({ metadata }) => NODE_LOST_ANNOTATION in metadata.annotations;

const suits = (server, order) =>
  !isClosed(server) &&
  // Whether there is room for a large annotation is left to the product.
  !order.annotationBytes &&
  hasLabels(server, order) &&
  (isIn(server, 'Ready') || (order.isSeat && isIn(server, 'Allocated') && playersOf(server).length < 3));

export class Checker {
  /** By server uid: how many requests have landed on it. */
  landed = new Map();
  #world;
  #hosts;
  #operator;
  /** By request id. */
  #orders = new Map();
  /** By server uid, while it is held: the game that its players joined. */
  #matches = new Map();
  #fleetUidsBySetUid = new Map();

  constructor(world, hosts, operator) {
    this.#world = world;
    this.#hosts = hosts;
    this.#operator = operator;
    world.onChange(GAME_SERVERS, (before, after) => this.#onServer(before, after));
    world.onChange(SETS, (_, set) => set && this.#fleetUidsBySetUid.set(set.metadata.uid, ownerUidOf(set)));
    world.onChange(PODS, (_, pod) => {
      const server = pod?.metadata.deletionTimestamp && world.find(GAME_SERVERS, pod.metadata.name);
      if (server && isHeld(server)) this.#checkEnding(server, 'its Pod was deleted');
    });
  }

  expect(order) {
    this.#orders.set(order.id, { order, landings: [], refusal: undefined });
  }

  onAnswer({ order, plane, startedMs, toldVersion }, { is, server, why }) {
    const world = this.#world;
    const record = this.#orders.get(order.id);
    if (is === 'Allocated') {
      const landing = record.landings.find(({ name }) => name === server.gameServerName);
      if (!landing) world.fail(2, `${order.id} was given ${server.gameServerName}, but that is not stored`);
    } else if (TOOK_NOTHING.includes(is)) {
      if (!order.isKeyed) record.refusal = is;
      this.#checkRefusal(record);
    } else if (is !== 'OutcomeUnknown') {
      world.fail('log', `${order.id} was answered ${is}: ${why}`);
    }
    if (is !== 'UnAllocated') return;
    if (plane.link.brokenSinceMs < startedMs) {
      world.fail(2, `${order.id} was told that nothing matches by a cache that knew it was stale`);
    }
    if (!world.isMachine && plane.link.toldAtMs + LONGEST_SILENCE_MS < startedMs) {
      world.fail(2, `${order.id} was told that nothing matches by a cache that had long heard nothing`);
    }
    const missed = world
      .all(GAME_SERVERS)
      .find((stored) => Number(stored.metadata.resourceVersion) <= toldVersion && suits(stored, order));
    if (missed) world.fail(2, `${order.id} was told that nothing matches, but ${missed.metadata.name} did throughout`);
  }

  #checkRefusal({ order, landings, refusal }) {
    const taken = refusal && landings.find(({ match }) => !match.isOver);
    if (taken) this.#world.fail(2, `${order.id} was answered ${refusal}, but it took ${taken.name}`);
  }

  #onServer(before, after) {
    const { uid, name } = (after ?? before).metadata;
    const isFromGame = before && after && writeIdOf(before) !== writeIdOf(after);
    if (isHeld(before) && !isHeld(after) && !isFromGame) {
      this.#checkEnding(before, `it became ${after?.metadata.deletionTimestamp ? 'deleted' : after?.status.state}`);
    }
    if (isIn(before, 'Allocated') && !isIn(after, 'Allocated')) {
      const match = this.#matches.get(uid);
      match.isOver = true;
      const isGivenBack = isFromGame && isIn(after, 'Ready', 'Reserved');
      const { game } = match;
      const wasMeant = game?.released.has(stampOf(before)) || Date.parse(stampOf(before)) < game?.readyAgainAtMs;
      if (isGivenBack && game?.actor.isAlive && !wasMeant) {
        this.#world.fail(1, `${name} was given back for a match that its game had not heard of`);
      }
    }
    if (!after) return this.#checkNothingLeft(before);
    if (isHeld(after) && after.status.state !== before.status.state) {
      this.#matches.set(uid, { game: this.#hosts.gameOf(after), isOver: false });
    }
    if (before && !isFromGame && stampOf(before) !== stampOf(after)) this.#checkAllocation(before, after);
    this.#checkCapacities(after);
    if (before?.spec !== after.spec || before.status.ports !== after.status.ports) this.#checkPorts(after);
  }

  #checkAllocation(before, after) {
    const world = this.#world;
    const { uid, name } = after.metadata;
    const ids = playersOf(after).filter((id) => !playersOf(before).includes(id));
    for (const [place, id] of ids.entries()) {
      const record = this.#orders.get(id);
      const { order, landings } = record;
      const isFirst = place === 0 && isIn(before, 'Ready');
      if (!isFirst && !(order.isSeat && isIn(before, 'Ready', 'Allocated'))) {
        world.fail(1, `${id} was given ${name}, which was ${place > 0 ? 'taken' : before.status.state}`);
      }
      if (!hasLabels(before, order)) world.fail(6, `${id} was given ${name}, which its selector does not match`);
      if (isClosed(before)) world.fail(6, `${id} was given ${name}, whose node is lost`);
      const earlier = landings.find(({ match }) => !match.isOver);
      if (earlier) world.fail(1, `${id} took ${name}, though it holds ${earlier.name}`);
      landings.push({ name, match: this.#matches.get(uid) });
      this.#checkRefusal(record);
    }
    const lost = playersOf(before).find((id) => !playersOf(after).includes(id));
    if (lost) world.fail(1, `an allocation of ${name} wrote over that of ${lost}`);
    const added = after.status.counters.score.count - before.status.counters.score.count;
    if (added !== ids.length) world.fail(1, `${name} counted ${added} allocations, but seated ${ids.length}`);
    this.landed.set(uid, (this.landed.get(uid) ?? 0) + ids.length);
  }

  #checkCapacities({ metadata, status: { counters, lists } }) {
    const { rooms } = counters;
    if (rooms.count < 0 || rooms.count > rooms.capacity || lists.players.values.length > lists.players.capacity) {
      this.#world.fail(1, `${metadata.name} is beyond a capacity: ${JSON.stringify({ counters, lists })}`);
    }
  }

  #checkEnding(server, how) {
    const { uid, name } = server.metadata;
    const { game } = this.#matches.get(uid);
    const { deleted } = this.#operator;
    const isLive = game && game === this.#hosts.gameOf(server) && !game.isDoomed;
    if (isLive && !deleted.has(uid) && !deleted.has(this.#fleetUidsBySetUid.get(ownerUidOf(server)))) {
      this.#world.fail(3, `${name} was ${server.status.state} and its game was running, but ${how}`);
    }
  }

  #checkPorts(server) {
    const world = this.#world;
    const { metadata, spec, status } = server;
    const { hostPort } = spec.ports[0];
    const game = this.#hosts.gameOf(server);
    if (game && status.ports[0].port !== hostPortOf(game.pod)) {
      world.fail(4, `${metadata.name} gives out port ${status.ports[0].port}, which is not its game's`);
    }
    const isBeside = (other) => world.isMachine || (game && this.#hosts.gameOf(other)?.node === game.node);
    const rival = world
      .all(GAME_SERVERS)
      .find((other) => other !== server && hostPort && other.spec.ports[0].hostPort === hostPort && isBeside(other));
    if (rival) world.fail(4, `${metadata.name} and ${rival.metadata.name} both hold port ${hostPort}`);
  }

  /** On a cluster a Pod's create can land at any time, so there this is judged only at rest. */
  #checkNothingLeft({ metadata: { uid, name } }) {
    const world = this.#world;
    if (world.isMachine && world.find(PODS, name) && !this.#operator.deleted.has(uid)) {
      world.fail(4, `${name} is gone, but its process is not`);
    }
  }
}
