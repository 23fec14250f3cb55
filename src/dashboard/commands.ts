import { delimiter, join, resolve } from 'node:path';
import type { Connection } from '../manage/connection.ts';
import type { ConnectionOptions } from '../terminal/options.ts';

const quoted = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

const flag = (name: string, value: string | undefined) => (value ? ` --${name} ${quoted(value)}` : '');

/** A command that is copied from the page runs in another shell and folder, so it must name the installation itself. */
export class Commands {
  /** Applies the example Fleet, whose game is a process on this machine. */
  readonly example: string | undefined;
  readonly #regattaFlags: string;
  readonly #kubectlFlags: string;

  constructor({ dataDir }: Pick<Connection, 'dataDir'>, { kubeconfig, context }: ConnectionOptions, examples: string) {
    const { KUBECONFIG = '' } = process.env;
    // The flag takes one file, and the variable may list several.
    const fromVariable = KUBECONFIG.includes(delimiter) ? '' : KUBECONFIG;
    const file = dataDir ? join(dataDir, 'kubeconfig') : (kubeconfig ?? fromVariable);
    this.#kubectlFlags = flag('kubeconfig', file && resolve(file)) + flag('context', context);
    this.#regattaFlags = dataDir ? flag('data-dir', resolve(dataDir)) : this.#kubectlFlags;
    // The manifest's path to its game holds only if `regatta up` runs in the package's folder.
    const toAbsolute = quoted(`s|examples/|${examples.replace(/[|&\\]/g, '\\$&')}/|`);
    const manifest = quoted(join(examples, 'fleet.yaml'));
    this.example = dataDir && `sed ${toAbsolute} ${manifest} | regatta apply -f -${this.#regattaFlags}`;
  }

  /** Aims the commands in one of `doctor`'s fixes at this installation, and puts each in double quotes. */
  aim(fix: string): string {
    return fix
      .replace(/(?<=^|run: )kubectl .*/, '"$&"')
      .replaceAll('"regatta logs"', 'their logs')
      .replace(/"regatta (?!up")[^"]*/g, (command) => command + this.#regattaFlags)
      .replace(/"kubectl(?= )/g, (program) => program + this.#kubectlFlags);
  }
}
