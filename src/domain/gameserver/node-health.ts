import type { Node } from '../objects/core.ts';

export interface NodeTrouble {
  readonly is: 'unreachable' | 'not ready' | 'gone';
  /**
   * Kubernetes will evict the node's Pods in five minutes. It decides that for a few nodes at a time, and for none
   * when all fall silent together, since the fault is then its own.
   */
  readonly isEvicting: boolean;
}

const TROUBLE_BY_TAINT = [
  ['node.kubernetes.io/unreachable', 'unreachable'],
  ['node.kubernetes.io/not-ready', 'not ready'],
] as const;

/** Kubernetes taints a node as soon as it is not Ready, which for a silent one is after most of a minute. */
export function troubleOf(node: Node | undefined): NodeTrouble | undefined {
  if (!node) return { is: 'gone', isEvicting: false };
  const taints = node.spec?.taints;
  if (!taints) return undefined;
  for (const [taint, is] of TROUBLE_BY_TAINT) {
    const effects = taints.filter(({ key }) => key === taint).map(({ effect }) => effect);
    if (effects.length > 0) return { is, isEvicting: effects.includes('NoExecute') };
  }
}
