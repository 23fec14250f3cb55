/** One process to start. Its command, arguments and values may still hold `$(VAR)` references. */
export interface Program {
  readonly container: string;
  readonly argv: readonly string[];
  readonly env: readonly { readonly name: string; readonly value: string }[];
  readonly workingDir: string;
  /** For it and its children together. */
  readonly memoryLimitBytes?: number;
  /** Absent means Regatta's own. */
  readonly user?: { readonly uid: number; readonly gid: number };
}

/** As in Kubernetes: `$$` is one `$`, and a reference to an unknown variable stays as it is. */
export function expand(text: string, variables: ReadonlyMap<string, string>): string {
  // No reference starts after the last bracket, and looking for one there would take quadratic time.
  const end = text.lastIndexOf(')') + 1;
  const head = text
    .slice(0, end)
    .replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
      name === undefined ? '$' : (variables.get(name) ?? match),
    );
  return head + text.slice(end).replace(/\$\$/g, '$');
}

/** Text that `expand` turns back into the given text. */
export const toLiteral = (text: string): string => text.replace(/\$/g, () => '$$');

/** Each value sees the variables before it, and the command sees them all. A manifest cannot replace a `fixed` one. */
export function resolveProgram(
  program: Pick<Program, 'argv' | 'env'>,
  fixed: ReadonlyMap<string, string>,
): { argv: string[]; env: Record<string, string> } {
  const variables = new Map(fixed);
  for (const { name, value } of program.env) if (!fixed.has(name)) variables.set(name, expand(value, variables));
  return { argv: program.argv.map((word) => expand(word, variables)), env: Object.fromEntries(variables) };
}
