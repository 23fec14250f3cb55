import { Checker } from './checker.ts';
import { Hosts } from './hosts.ts';
import { Matchmaker } from './matchmaker.ts';
import { Operator } from './operator.ts';
import { Planes } from './planes.ts';
import { World } from './world.ts';

/**
 * A whole Regatta, under the checker's eye, with nothing going wrong yet. `wrap` may hold a function for each of `store`,
 * `runtime`, `allocator` and `admitAllocation`, which is given the real one and returns what is used in its place.
 */
export function install(seed, home, wrap = {}) {
  const world = new World(seed, home);
  const hosts = new Hosts(world);
  const operator = new Operator(world);
  const checker = new Checker(world, hosts, operator);
  const planes = new Planes(world, wrap);
  return { world, hosts, operator, checker, planes, matchmaker: new Matchmaker(world, planes, checker, wrap) };
}
