import type { Log } from '../ports/log.ts';

const SEVERITIES = ['debug', 'info', 'warning', 'error'] as const;

const writeToStderr = (line: string): unknown => process.stderr.write(line);

const withErrors = (_key: string, value: unknown) =>
  value instanceof Error ? { type: value.name, message: value.message, stack: value.stack } : value;

/**
 * JSON lines like those of Regatta's other programs, without the memory that their logger costs. `level` is a value of
 * `spec.sdkServer.logLevel`.
 */
export function createLineLog(source: string, level = 'Info', write = writeToStderr): Log {
  const wanted = level.toLowerCase().replace('trace', 'debug');
  const lowest = SEVERITIES.indexOf(SEVERITIES.find((known) => known === wanted) ?? 'info');
  const at = (severity: (typeof SEVERITIES)[number]) => (fields: object, message: string) => {
    if (SEVERITIES.indexOf(severity) < lowest) return;
    write(`${JSON.stringify({ severity, time: new Date().toISOString(), source, ...fields, message }, withErrors)}\n`);
  };
  return { debug: at('debug'), info: at('info'), warn: at('warning'), error: at('error') };
}
