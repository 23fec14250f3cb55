import { planSize } from '../../domain/autoscaler/rule.ts';
import type { FleetAutoscaler } from '../../domain/autoscaler/schema.ts';
import { heldOf, NO_SHARE, type Share, type Situation, type Size } from '../../domain/autoscaler/situation.ts';
import { idleLimitMsOf, SCALE_TO_ZERO, sleepingSizeOf, wasLeftAsleep } from '../../domain/autoscaler/sleep.ts';
import { hasReason, messageOf } from '../../domain/errors.ts';
import type { Fleet } from '../../domain/fleet/schema.ts';
import { isSameTemplate } from '../../domain/fleet/template.ts';
import { isSameJson } from '../../domain/helpers/equal.ts';
import { isDeleting, keyOf } from '../../domain/objects/meta.ts';
import { Consultation, isDecisive, type Verdict } from './consultation.ts';
import type { AutoscalingContext } from './context.ts';
import { removableOf } from './removable.ts';
import { Reporter } from './reporter.ts';

const DEFAULT_SYNC_SECONDS = 30;
const QUICK_RETRIES = 5;
const QUICK_RETRY_MS = 200;
const SLOW_RETRY_MS = 3000;
/** The first allocation of a burst is answered at once, and the rest share one write in each such pause. */
const WRITE_PAUSE_MS = 100;
const ANY_SIZE = 2 ** 31;
const NEVER = Number.NEGATIVE_INFINITY;

/**
 * One autoscaler at work. `sync` finds the verdict, at intervals, and may be slow. `resize` applies it, after each
 * sync and each change to the Fleet: it grows the Fleet at any time, and shrinks it only after a sync.
 */
export class Scaler {
  readonly key: string;
  readonly fleetKey: string;
  readonly reporter: Reporter;
  autoscaler: FleetAutoscaler;
  /** Absent until the first sync of this spec has ended. */
  verdict: Verdict | undefined;
  readonly #context: AutoscalingContext;
  #consultation: Consultation;
  /** The verdict that `resize` last carried out in full. */
  #applied: Verdict | undefined;
  #failures = 0;
  /** The Fleet's `spec.replicas` as this last saw or left it. */
  #knownReplicas: number | undefined;
  /** The Fleet's spec as `resize` last left it. */
  #decided: Fleet['spec'] | undefined;
  #wroteAtMs = NEVER;
  #grewAtMs = NEVER;
  #askedAtMs: number;
  #isAsleep: boolean;

  constructor(autoscaler: FleetAutoscaler, context: AutoscalingContext) {
    this.key = keyOf(autoscaler.metadata);
    this.fleetKey = keyOf({ namespace: autoscaler.metadata.namespace, name: autoscaler.spec.fleetName });
    this.autoscaler = autoscaler;
    this.reporter = new Reporter(context, () => this.autoscaler);
    this.#context = context;
    this.#consultation = new Consultation(autoscaler.spec.policy, context);
    const { fleet } = this;
    this.#isAsleep = fleet !== undefined && wasLeftAsleep(autoscaler, fleet, context.roster.totalsOf(fleet));
    // Requests are not stored, so a Fleet that is awake is given its whole idle time again.
    this.#askedAtMs = this.#isAsleep ? NEVER : context.clock.monotonicMs();
  }

  get fleet(): Fleet | undefined {
    return this.#context.fleets.getByKey(this.fleetKey);
  }

  get isAsleep(): boolean {
    return this.#isAsleep;
  }

  get #intervalMs(): number {
    return (this.autoscaler.spec.sync?.fixedInterval?.seconds ?? DEFAULT_SYNC_SECONDS) * 1000;
  }

  /** Takes the newest object, and says whether what it asks for has changed. */
  follow(autoscaler: FleetAutoscaler): boolean {
    const earlier = this.autoscaler;
    this.autoscaler = autoscaler;
    if (isSameJson(earlier.spec, autoscaler.spec)) return idleLimitMsOf(earlier) !== idleLimitMsOf(autoscaler);
    this.startAfresh();
    return true;
  }

  /** For a new spec or a new Fleet, to which nothing that was decided before applies. */
  startAfresh(): void {
    this.#consultation.close();
    this.#consultation = new Consultation(this.autoscaler.spec.policy, this.#context);
    this.verdict = undefined;
    this.#decided = undefined;
    this.#failures = 0;
    this.#grewAtMs = NEVER;
    this.reporter.startAfresh();
  }

  /** The most that `resize` may be about to ask for. Servers that were shut down before then would be started again. */
  comingSizeOf(fleet: Fleet): number {
    const { verdict } = this;
    if (!this.#decided) return ANY_SIZE;
    const size = Math.max(fleet.spec.replicas, this.#decided.replicas);
    if (verdict?.is !== 'rule' || this.#isAsleep) return size;
    try {
      return Math.max(size, planSize(verdict.rule, this.#look(fleet, NO_SHARE)).replicas);
    } catch {
      return size;
    }
  }

  standAsideFor({ autoscaler, verdict }: Scaler): undefined {
    this.#decided = undefined;
    if (!verdict) return;
    const why = `Fleet ${autoscaler.spec.fleetName} is scaled by the older FleetAutoscaler ${autoscaler.metadata.name}`;
    this.reporter.warn('FleetAutoscaler', `${why}; delete one, or join their policies in a Chain`);
    this.reporter.noteOutcome('unable');
  }

  close(): void {
    this.#consultation.close();
  }

  noteAsked(): void {
    this.#askedAtMs = this.#context.clock.monotonicMs();
  }

  /** Resolves with the time until the next sync. */
  async sync(): Promise<number> {
    const { fleet, reporter } = this;
    const { name } = this.autoscaler.metadata;
    if (!fleet) {
      const why = `Fleet ${this.autoscaler.spec.fleetName} does not exist in this namespace`;
      this.verdict = { is: 'fault', why };
      reporter.warn('FailedGetFleet', why);
    }
    if (!fleet || isDeleting(fleet)) return this.#intervalMs;

    const consultation = this.#consultation;
    const { verdict, skipped } = await consultation.run(() => this.#look(this.fleet ?? fleet, NO_SHARE));
    if (consultation.isClosed) return this.#intervalMs;
    this.verdict = verdict;
    if (skipped.length > 0) reporter.warn('FleetAutoscaler', `Skipped in the chain of ${name}: ${skipped.join('; ')}`);
    this.#failures = verdict.is === 'fault' ? this.#failures + 1 : 0;
    if (verdict.is !== 'fault') return this.#intervalMs;
    reporter.warn('FleetAutoscaler', `Error calculating desired fleet size on FleetAutoscaler ${name}: ${verdict.why}`);
    if (this.autoscaler.spec.policy.type === 'Chain') reporter.warn('ChainPolicy', 'No entry of the chain applies');
    return this.#failures > QUICK_RETRIES ? SLOW_RETRY_MS : QUICK_RETRY_MS;
  }

  /** Resolves with how soon to call it again, if at all, or with 'sync' if the verdict no longer serves. */
  async resize(waiting: Share): Promise<number | 'sync' | undefined> {
    const { clock, servers, autoscalers } = this.#context;
    const { fleet, verdict } = this;
    if (!fleet) {
      this.#decided = undefined;
      this.reporter.noteOutcome('unable');
    }
    if (!fleet || !verdict || isDeleting(fleet)) return;
    const nowMs = clock.monotonicMs();
    if (nowMs < this.#wroteAtMs + WRITE_PAUSE_MS) return this.#wroteAtMs + WRITE_PAUSE_MS - nowMs;

    const current = fleet.spec.replicas;
    if (current !== (this.#knownReplicas ?? current)) {
      // People delete an autoscaler and then scale its Fleet, and the two watches may tell it the other way round.
      await autoscalers.refresh(this.autoscaler.metadata);
      this.#knownReplicas = current;
      return 0;
    }
    this.#knownReplicas = current;

    if (waiting.servers > 0) this.noteAsked();
    const idleLimitMs = idleLimitMsOf(this.autoscaler);
    const idleInMs = idleLimitMs === undefined ? Number.POSITIVE_INFINITY : this.#askedAtMs + idleLimitMs - nowMs;
    const isAsleep = idleInMs <= 0 && (this.#isAsleep || (isDecisive(verdict) && servers.isFresh));
    const isWaking = this.#isAsleep && !isAsleep;
    const situation = this.#look(fleet, waiting);
    let size: Size;
    try {
      size = isAsleep ? { replicas: sleepingSizeOf(fleet, situation.totals) } : this.#plan(verdict, situation, nowMs);
    } catch {
      // The sync meets the same fault, and reports it or moves down the chain.
      return 'sync';
    }
    // A webhook that scales in proportion would never leave 0.
    if (isWaking && verdict.is !== 'rule') size = { replicas: Math.max(size.replicas, heldOf(situation.totals) + 1) };

    if (size.replicas !== current) await this.#write(fleet, size.replicas);
    this.#decided = { ...fleet.spec, replicas: size.replicas };
    this.#applied = verdict;
    this.#isAsleep = isAsleep;
    const label = isAsleep ? SCALE_TO_ZERO : isDecisive(verdict) ? verdict.label : '';
    const outcome = { ...size, label, currentReplicas: this.#context.roster.totalsOf(fleet).replicas };
    this.reporter.noteOutcome(verdict.is === 'fault' && !isAsleep ? 'unable' : outcome);
    if (isWaking && verdict.is !== 'rule') return 'sync';
    return idleInMs > 0 && idleInMs < this.#intervalMs ? idleInMs : undefined;
  }

  #look(fleet: Fleet, waiting: Share): Situation {
    return { fleet, totals: this.#context.roster.supplyOf(fleet), waiting };
  }

  /** Applying a manifest resets `replicas`, which nobody means as a scale-down of an autoscaled Fleet. */
  #sizeToKeep({ spec }: Fleet, verdict: Verdict): number {
    const decided = this.#decided;
    if (!decided || decided.replicas <= spec.replicas) return spec.replicas;
    const isOurs = isDecisive(verdict) || (verdict.is === 'fault' && !isSameTemplate(decided.template, spec.template));
    return isOurs ? decided.replicas : spec.replicas;
  }

  #plan(verdict: Verdict, situation: Situation, nowMs: number): Size {
    const { fleet } = situation;
    const current = this.#sizeToKeep(fleet, verdict);
    const isNew = verdict !== this.#applied;
    if (verdict.is !== 'rule') {
      return { replicas: (isNew && verdict.is === 'advice' ? verdict.replicas : undefined) ?? current };
    }
    if (isNew && nowMs - this.#grewAtMs >= this.#intervalMs && this.#context.servers.isFresh) {
      return planSize(verdict.rule, { ...situation, removable: removableOf(fleet, this.#context) });
    }
    const size = planSize(verdict.rule, situation);
    return { ...size, replicas: Math.max(size.replicas, current) };
  }

  async #write(fleet: Fleet, replicas: number): Promise<void> {
    const { fleets, clock } = this.#context;
    const { name } = fleet.metadata;
    const consultation = this.#consultation;
    const from = fleet.spec.replicas;
    try {
      await fleets.update({ ...fleet, spec: { ...fleet.spec, replicas } });
    } catch (error) {
      if (hasReason(error, 'Conflict', 'NotFound')) throw error;
      this.reporter.warn('AutoScalingFleetError', `Cannot scale fleet ${name} to ${replicas}: ${messageOf(error)}`);
      this.reporter.noteOutcome('unable');
      this.#wroteAtMs = clock.monotonicMs();
      throw error;
    }
    this.#knownReplicas = replicas;
    this.#wroteAtMs = clock.monotonicMs();
    // Growth under an earlier spec must not hold back the new one.
    if (replicas > from && !consultation.isClosed) this.#grewAtMs = this.#wroteAtMs;
    this.reporter.noteScaled(from, replicas);
  }
}
