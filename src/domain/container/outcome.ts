import type { Phase } from '../gameserver/workload.ts';

export interface Exit {
  readonly code: number;
  readonly isOutOfMemory?: boolean;
  /** The engine no longer has the container, so its code is not known. */
  readonly isRemoved?: boolean;
  /** Why Regatta stopped it. */
  readonly fault?: string;
}

export const isClean = ({ code, fault }: Exit): boolean => code === 0 && !fault;

/** `subject` names the container, at the start of a sentence. */
export function toFailure(subject: string, exit: Exit): Extract<Phase, { is: 'failed' }> {
  const { code, isOutOfMemory, isRemoved, fault } = exit;
  if (isRemoved) return { is: 'failed', why: `${subject} was removed from the engine, and not by Regatta.` };
  if (fault) return { is: 'failed', why: `${subject} was stopped, because ${fault}.` };
  const cause = isOutOfMemory ? ' (OOMKilled): it ran out of memory; see resources.limits.memory' : '';
  return { is: 'failed', why: `${subject} exited with code ${code}${cause}.` };
}
