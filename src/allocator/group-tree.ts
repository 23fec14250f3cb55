import type { Compare } from '../domain/gameserver/priorities.ts';
import type { GameServer } from '../domain/gameserver/schema.ts';
import type { Value } from './conditions.ts';
import type { Heap } from './heap.ts';

/** Servers on one node that no condition of a view can tell apart. */
export interface Group {
  /** The value on each axis. */
  readonly values: readonly Value[];
  readonly nodeName: string;
  /** Never empty. */
  readonly servers: Heap<GameServer>;
}

type Place = Pick<Group, 'values' | 'nodeName'>;

/** A group, with a summary of it and of all the groups below it. */
export interface Branch<G extends Group> {
  readonly group: G;
  left: Branch<G> | undefined;
  right: Branch<G> | undefined;
  /** Random, and higher than that of any branch below, which keeps the tree shallow. */
  readonly rank: number;
  isStale: boolean;
  size: number;
  /** The group that has the first server in the order of taking. */
  first: G;
  /** The range of values on each axis. */
  readonly lows: Value[];
  readonly highs: Value[];
}

function comparePlaces(a: Place, b: Place): number {
  for (let axis = 0; axis < a.values.length; axis++) {
    if (a.values[axis] !== b.values[axis]) return (a.values[axis] as Value) < (b.values[axis] as Value) ? -1 : 1;
  }
  return a.nodeName === b.nodeName ? 0 : a.nodeName < b.nodeName ? -1 : 1;
}

function link<G extends Group>(branch: Branch<G>, side: 'left' | 'right', child: Branch<G> | undefined): Branch<G> {
  branch[side] = child;
  branch.isStale = true;
  return branch;
}

function insert<G extends Group>(branch: Branch<G> | undefined, leaf: Branch<G>): Branch<G> {
  if (!branch) return leaf;
  const side = comparePlaces(leaf.group, branch.group) < 0 ? 'left' : 'right';
  const child = insert(branch[side], leaf);
  if (child.rank <= branch.rank) return link(branch, side, child);
  const otherSide = side === 'left' ? 'right' : 'left';
  return link(child, otherSide, link(branch, side, child[otherSide]));
}

function join<G extends Group>(left: Branch<G> | undefined, right: Branch<G> | undefined): Branch<G> | undefined {
  if (!left || !right) return left ?? right;
  return left.rank > right.rank
    ? link(left, 'right', join(left.right, right))
    : link(right, 'left', join(left, right.left));
}

function remove<G extends Group>(branch: Branch<G> | undefined, group: G): Branch<G> | undefined {
  if (!branch || branch.group === group) return join(branch?.left, branch?.right);
  const side = comparePlaces(group, branch.group) < 0 ? 'left' : 'right';
  return link(branch, side, remove(branch[side], group));
}

/** Groups in the order of their values: a treap. Summaries are worked out when they are read, so changes are cheap. */
export class GroupTree<G extends Group> {
  readonly #compareGroups: Compare<G>;
  #root: Branch<G> | undefined;

  constructor(compareGroups: Compare<G>) {
    this.#compareGroups = compareGroups;
  }

  get root(): Branch<G> | undefined {
    if (this.#root?.isStale) this.#summarise(this.#root);
    return this.#root;
  }

  /** Finds a group that is about to change, or whose place in the order of taking has. */
  touch(place: Place): G | undefined {
    for (let branch = this.#root; branch; ) {
      branch.isStale = true;
      const order = comparePlaces(place, branch.group);
      if (order === 0) return branch.group;
      branch = order < 0 ? branch.left : branch.right;
    }
  }

  add(group: G): void {
    this.#root = insert(this.#root, {
      group,
      left: undefined,
      right: undefined,
      rank: Math.random(),
      isStale: true,
      size: 0,
      first: group,
      lows: [...group.values],
      highs: [...group.values],
    });
  }

  delete(group: G): void {
    this.#root = remove(this.#root, group);
  }

  #summarise(branch: Branch<G>): void {
    const { group, lows, highs } = branch;
    branch.isStale = false;
    branch.size = group.servers.size;
    branch.first = group;
    for (let axis = 0; axis < lows.length; axis++) lows[axis] = highs[axis] = group.values[axis] as Value;
    if (branch.left) this.#absorb(branch, branch.left);
    if (branch.right) this.#absorb(branch, branch.right);
  }

  #absorb(branch: Branch<G>, child: Branch<G>): void {
    if (child.isStale) this.#summarise(child);
    branch.size += child.size;
    if (this.#compareGroups(child.first, branch.first) < 0) branch.first = child.first;
    for (let axis = 0; axis < branch.lows.length; axis++) {
      const low = child.lows[axis] as Value;
      const high = child.highs[axis] as Value;
      if (low < (branch.lows[axis] as Value)) branch.lows[axis] = low;
      if (high > (branch.highs[axis] as Value)) branch.highs[axis] = high;
    }
  }
}

/** Numbers the servers of a branch from 0, in the order of their groups. */
export function serverAt({ group, left, right }: Branch<Group>, place: number): GameServer | undefined {
  const ownPlace = place - (left?.size ?? 0);
  if (left && ownPlace < 0) return serverAt(left, place);
  return group.servers.at(ownPlace) ?? (right && serverAt(right, ownPlace - group.servers.size));
}
