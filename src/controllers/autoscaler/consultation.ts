import { randomUUID } from 'node:crypto';
import { fromReply, toReview } from '../../domain/autoscaler/review.ts';
import { planSize, type Rule, toRule } from '../../domain/autoscaler/rule.ts';
import type { Policy } from '../../domain/autoscaler/schema.ts';
import type { Situation } from '../../domain/autoscaler/situation.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Adviser, Advisers } from '../../ports/advisers.ts';
import type { Clock } from '../../ports/clock.ts';
import type { Roster } from '../roster.ts';
import type { AutoscalingContext } from './context.ts';

/** What sizes the Fleet until the next sync. `label` is for `lastAppliedPolicy`. */
export type Verdict =
  | { readonly is: 'rule'; readonly label: string; readonly rule: Rule }
  | { readonly is: 'advice'; readonly label: string; readonly replicas: number | undefined }
  | { readonly is: 'inactive' }
  | { readonly is: 'fault'; readonly why: string };

export const isDecisive = (verdict: Verdict | undefined) => verdict?.is === 'rule' || verdict?.is === 'advice';

/** Works through one policy: its chain, its schedules, and its webhooks and modules, each of which it keeps apart. */
export class Consultation {
  readonly #policy: Policy;
  readonly #advisers: Advisers;
  readonly #clock: Clock;
  readonly #roster: Roster;
  readonly #opened = new Map<Policy, Adviser>();
  readonly #closing = new AbortController();

  constructor(policy: Policy, { advisers, clock, roster }: Pick<AutoscalingContext, 'advisers' | 'clock' | 'roster'>) {
    this.#roster = roster;
    this.#policy = policy;
    this.#advisers = advisers;
    this.#clock = clock;
  }

  get isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  close(): void {
    this.#closing.abort();
  }

  /** `skipped` tells of chain entries that failed before one applied. */
  async run(look: () => Situation): Promise<{ verdict: Verdict; skipped: string[] }> {
    const { type, chain } = this.#policy;
    if (type !== 'Chain') return { verdict: await this.#try(this.#policy, type, look), skipped: [] };
    const skipped: string[] = [];
    for (const entry of chain ?? []) {
      const verdict = await this.#try(entry, `Chain:${entry.id ?? ''}:${entry.type}`, look);
      if (isDecisive(verdict)) return { verdict, skipped };
      if (verdict.is === 'fault') skipped.push(`entry ${JSON.stringify(entry.id ?? '')}: ${verdict.why}`);
    }
    return { verdict: { is: 'fault', why: ['no entry of the chain applies', ...skipped].join('; ') }, skipped: [] };
  }

  async #try(policy: Policy, label: string, look: () => Situation): Promise<Verdict> {
    try {
      if (policy.type === 'Schedule' && policy.schedule) {
        // Only those who use schedules pay for the cron library.
        const { isScheduleActive } = await import('../../domain/autoscaler/schedule.ts');
        if (!isScheduleActive(policy.schedule, this.#clock.nowMs())) return { is: 'inactive' };
        return await this.#try(policy.schedule.policy, label, look);
      }
      const situation = look();
      const rule = toRule(policy);
      if (rule) {
        // Throws if the rule does not fit this Fleet, so that a chain moves on.
        planSize(rule, situation);
        return { is: 'rule', label, rule };
      }
      const reply = await this.#adviserFor(policy)(
        toReview(situation.fleet, this.#roster.totalsOf(situation.fleet), randomUUID()),
      );
      return { is: 'advice', label, replicas: fromReply(reply) };
    } catch (error) {
      return { is: 'fault', why: messageOf(error) };
    }
  }

  #adviserFor(policy: Policy): Adviser {
    const { signal } = this.#closing;
    signal.throwIfAborted();
    const { type, webhook, wasm } = policy;
    let adviser = this.#opened.get(policy);
    if (type === 'Webhook' && webhook) adviser ??= this.#advisers.webhook(webhook, signal);
    if (type === 'Wasm' && wasm) adviser ??= this.#advisers.wasm(wasm, signal);
    if (!adviser) throw new Error(`the ${type} policy has no ${type.toLowerCase()} block`);
    this.#opened.set(policy, adviser);
    return adviser;
  }
}
