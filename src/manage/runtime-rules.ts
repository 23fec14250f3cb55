import type { SpecRules } from '../domain/gameserver/validation.ts';
import { checkRunsAsProcess } from '../domain/process/validation.ts';
import { warnOfProcess } from '../domain/process/warnings.ts';
import type { RuntimeName } from '../terminal/options.ts';

interface RuntimeRules {
  /** What the runtime cannot run. */
  readonly check?: SpecRules['extraChecks'];
  /** What it takes from a manifest, and does nothing with. */
  readonly warn?: typeof warnOfProcess;
}

export const RUNTIME_RULES: Readonly<Record<RuntimeName, RuntimeRules>> = {
  process: { check: checkRunsAsProcess, warn: warnOfProcess },
  simulated: {},
};
