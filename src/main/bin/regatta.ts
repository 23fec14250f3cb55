#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { clientCommands } from '../../cli/commands.ts';
import { VERSION } from '../../domain/version.ts';
import { EXIT_CODES, report } from '../../terminal/failure.ts';
import { dashboardCommand } from '../dashboard.ts';
import { sdkServerCommand } from '../sdk-server.ts';
import { standaloneCommands } from '../standalone/commands.ts';

const program = new Command('regatta')
  .description('Hosts, scales and allocates dedicated game servers.')
  .version(VERSION)
  .exitOverride()
  .addHelpText('after', '\nEach command has examples in its own help: regatta help up');
for (const command of [...standaloneCommands(), ...clientCommands(), dashboardCommand(), sdkServerCommand()]) {
  program.addCommand(command.exitOverride());
}

// A reader that has seen enough, such as `head`, is no reason to leave a change half made.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') process.exitCode = report(error);
});
process.stderr.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  // Commander has printed its own.
  process.exitCode = error instanceof CommanderError ? error.exitCode && EXIT_CODES.badInput : report(error);
  // A start that failed halfway may still be listening.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
