import { counted } from '../../domain/helpers/counted.ts';
import { withConnection } from '../connection.ts';
import { Failure } from '../failure.ts';
import type { ConnectionOptions } from '../options.ts';
import { type DataFormat, plain, print, toData } from '../terminal.ts';
import { checkAccounts } from './accounts.ts';
import { checkCertificates } from './certificates.ts';
import { type Check, type Finding, ifAllowed, Patient } from './check.ts';
import { checkAutoscalers, checkBuilds } from './fleets.ts';
import { checkAddresses, checkPorts } from './network.ts';
import { checkPolicies } from './policies.ts';

interface DoctorOptions extends ConnectionOptions {
  readonly allNamespaces?: boolean;
  readonly strict?: boolean;
  readonly output?: DataFormat;
}

const CHECKS: Readonly<Record<string, Check>> = {
  accounts: checkAccounts,
  addresses: checkAddresses,
  ports: checkPorts,
  builds: checkBuilds,
  autoscalers: checkAutoscalers,
  policies: checkPolicies,
  certificates: checkCertificates,
};

const WORST_FIRST = ['problem', 'warning', 'skipped'] as const;
const INDENT = ' '.repeat(9);

const worstOf = (findings: readonly Finding[]) =>
  WORST_FIRST.find((level) => findings.some((finding) => finding.level === level)) ?? 'ok';

const examine = (patient: Patient) =>
  Promise.all(
    Object.entries(CHECKS).map(async ([name, check]) => {
      const findings = await ifAllowed(name, () => check(patient));
      return { name, result: worstOf(findings), findings };
    }),
  );

function toLines(name: string, findings: readonly Finding[]): string[] {
  if (findings.length === 0) return [`${'ok'.padEnd(INDENT.length)}${name}`];
  return findings.flatMap(({ level, message, fix }) => [
    `${level.padEnd(INDENT.length)}${name}: ${plain(message)}`,
    `${INDENT}Fix: ${plain(fix)}`,
  ]);
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const { allNamespaces, strict, output } = options;
  await withConnection(options, async (connection) => {
    const checks = await examine(new Patient(connection, allNamespaces ? undefined : connection.namespace));
    const findings = checks.flatMap((check) => check.findings);
    if (output) print(await toData({ result: worstOf(findings), checks }, output));
    else print(checks.flatMap((check) => toLines(check.name, check.findings)).join('\n'));
    const { length } = findings.filter(({ level }) => strict || level === 'problem');
    if (length > 0) throw new Failure('unwell', `found ${counted(length, 'thing')} to fix`);
  });
}
