// A game's probes, which a process has no kubelet to run.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { codeOf } from '../../../domain/errors.ts';
import type { GameServerSpec } from '../../../domain/gameserver/schema.ts';
import { type Program, resolveProgram } from '../../../domain/inputs/environment.ts';
import { type Probe, timingOf } from '../../../domain/pod/probe.ts';
import { probedPortOf } from '../../../domain/process/probe-port.ts';
import { probeFault } from '../../../wire/probe.ts';
import { signalProcess } from '../process-table.ts';

/** The command runs as the game's user, in its folder and with its variables. */
async function execFault(
  program: Program,
  fixed: ReadonlyMap<string, string>,
  timeoutMs: number,
): Promise<string | undefined> {
  const { argv, env } = resolveProgram(program, fixed);
  const [file = '', ...args] = argv;
  const child = spawn(file, args, { detached: true, cwd: program.workingDir, env, ...program.user, stdio: 'ignore' });
  try {
    const [code, signal] = await once(child, 'exit', { signal: AbortSignal.timeout(timeoutMs) });
    return code === 0 ? undefined : `${file} ${signal ? `was killed by ${signal}` : `exited with code ${code}`}`;
  } catch (error) {
    return child.pid ? `${file} took longer than ${timeoutMs / 1000} s` : `cannot run ${file}: ${codeOf(error)}`;
  } finally {
    if (child.pid) signalProcess(-child.pid, 'SIGKILL');
  }
}

async function networkFault(probe: Probe, spec: GameServerSpec, timeoutMs: number): Promise<string | undefined> {
  const target: Probe['tcpSocket'] = probe.httpGet ?? probe.tcpSocket ?? probe.grpc;
  const port = target && probedPortOf(spec, target.port);
  if (!port) return target ? `the container has no port named ${target.port}` : 'it names nothing to do';
  const socket = connect(port, target.host || 'localhost');
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(timeoutMs) });
  } catch (error) {
    socket.destroy();
    return `cannot connect to TCP port ${port} (${codeOf(error) === 'ABORT_ERR' ? 'timed out' : codeOf(error)})`;
  }
  return probeFault(socket, probe, timeoutMs);
}

/** Resolves with why the probe failed, or nothing. */
export function runProbe(probe: Probe, spec: GameServerSpec, game: Program, fixed: ReadonlyMap<string, string>) {
  const { timeoutMs } = timingOf(probe);
  if (!probe.exec) return networkFault(probe, spec, timeoutMs);
  return execFault({ ...game, argv: probe.exec.command ?? [] }, fixed, timeoutMs);
}
