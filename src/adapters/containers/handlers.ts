import { type LocalContainer, portNumberOf } from '../../domain/container/pod.ts';
import { hasReason, messageOf } from '../../domain/errors.ts';
import { type Handler, type Probe, timingOf } from '../../domain/pod/probe.ts';
import { type Clock, sleep } from '../../ports/clock.ts';
import { probeFault } from '../../wire/probe.ts';
import { execFault, inspect } from './api.ts';
import type { Engine } from './engine.ts';
import { connectInPod, NotListening } from './sockets.ts';

/** `unknown` is the fault of the engine or the sidecar, and says nothing of the container. */
export type Verdict = { readonly is: 'passed' | 'unknown' } | { readonly is: 'failed'; readonly why: string };

export interface Target {
  readonly engine: Engine;
  readonly clock: Clock;
  /** On the engine. */
  readonly name: string;
  readonly container: LocalContainer;
  readonly relayFolder: string;
}

/** The engine takes its own time to start a command, which must not count against the command. */
const EXEC_OVERHEAD_MS = 2000;

const verdictOf = (why: string | undefined): Verdict => (why ? { is: 'failed', why } : { is: 'passed' });

async function runCommand({ engine, name }: Target, command: readonly string[], timeoutMs: number): Promise<Verdict> {
  try {
    const signal = () => AbortSignal.timeout(timeoutMs + EXEC_OVERHEAD_MS);
    return verdictOf(await execFault(engine, name, { command, signal }));
  } catch (error) {
    if (hasReason(error, 'ServiceUnavailable')) return { is: 'unknown' };
    // An engine that hung just then would look the same, so it must answer now.
    if (!(await inspect(engine, name).catch(() => undefined))) return { is: 'unknown' };
    return verdictOf(hasReason(error, 'Cancelled') ? `no end within ${timeoutMs / 1000} s` : messageOf(error));
  }
}

/** Runs a probe or a hook once. */
export async function runHandler(target: Target, handler: Handler, timeoutMs: number): Promise<Verdict> {
  if (handler.exec) return runCommand(target, handler.exec.command ?? [], timeoutMs);
  const action: Handler['tcpSocket'] = handler.httpGet ?? handler.tcpSocket ?? handler.grpc;
  if (!action) {
    await sleep(target.clock, Math.min((handler.sleep?.seconds ?? 0) * 1000, timeoutMs));
    return { is: 'passed' };
  }
  const address = { host: action.host || undefined, port: portNumberOf(target.container, action.port) ?? 0 };
  try {
    const socket = await connectInPod(target.relayFolder, address, AbortSignal.timeout(timeoutMs));
    return verdictOf(await probeFault(socket, handler, timeoutMs));
  } catch (error) {
    return error instanceof NotListening ? verdictOf(error.message) : { is: 'unknown' };
  }
}

/** Resolves once the probe has given one of the awaited verdicts often enough in a row. `unknown` if the signal aborts. */
export async function followProbe(
  target: Target,
  probe: Probe,
  awaited: readonly Verdict['is'][],
  signal: AbortSignal,
): Promise<Verdict> {
  const { delayMs, periodMs, timeoutMs, failures, successes } = timingOf(probe);
  let streak = { is: 'unknown', length: 0 };
  await sleep(target.clock, delayMs, signal);
  while (!signal.aborted) {
    const verdict = await runHandler(target, probe, timeoutMs);
    if (verdict.is !== 'unknown' && !signal.aborted) {
      streak = { is: verdict.is, length: verdict.is === streak.is ? streak.length + 1 : 1 };
      const isEnough = streak.length >= (verdict.is === 'passed' ? successes : failures);
      if (isEnough && awaited.includes(verdict.is)) return verdict;
    }
    await sleep(target.clock, periodMs, signal);
  }
  return { is: 'unknown' };
}
