// The flags are those of Agones's SDK server, so scripts written for it keep working.
import { Command, InvalidArgumentError, Option } from 'commander';
import { count, durationMs, nonEmpty, port, withExamples } from '../terminal/options.ts';

function trueOrFalse(text: string): boolean {
  if (!/^(1|t|true|0|f|false)$/i.test(text)) throw new InvalidArgumentError('It must be true or false.');
  return /^[1t]/i.test(text);
}

/** Also read from the variable that is its name in upper snake case. */
function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(option.name().toUpperCase().replaceAll('-', '_'));
}

export function sdkServerCommand(): Command {
  const command = new Command('sdk-server')
    .description('serve the SDK to a game that you run yourself')
    .action(async (options) => {
      process.exitCode = await (await import('./run-sdk-server.ts')).runSdkServer(options);
    });
  const groups = {
    'With no installation:': [
      setting('--local [true|false]', 'serve a GameServer that is kept in memory').argParser(trueOrFalse),
      setting('-f, --file <path>', 'with --local: a GameServer in YAML or JSON, reloaded when saved'),
      setting('--test <calls>', 'as --local, but exit with 1 unless exactly these calls were made'),
      setting('--sdk-name <name>', "with --test: a label for the test's result"),
      setting('--timeout <seconds>', 'exit after this long; 0 means never').argParser(count).default(0),
    ],
    'For a GameServer in an installation:': [
      setting('--gameserver-name <name>', 'the GameServer').argParser(nonEmpty),
      setting('--pod-namespace <name>', "its namespace (default: the context's)").argParser(nonEmpty),
      new Option('--kubeconfig <file>', 'default: $KUBECONFIG, else ~/.kube/config').argParser(nonEmpty),
      setting('--health-port <port>', 'for /healthz and /gshealthz').argParser(port).default(8080),
      setting('--request-rate-limit <duration>', 'the least time between writes, unless the state changes')
        .argParser(durationMs)
        .default(500, '500ms'),
      new Option('--graceful-termination [true|false]', 'store pending changes before exiting')
        .argParser(trueOrFalse)
        .default(true),
    ],
    'Serving:': [
      setting('--address <host>', 'where to listen; empty means every interface').default('localhost'),
      setting('--grpc-port <port>', 'for gRPC').argParser(port).default(9357),
      setting('--http-port <port>', 'for REST and WebSocket').argParser(port).default(9358),
      setting('--allowed-origins <list>', 'web pages that may call, such as http://localhost:5173'),
      setting('--delay <seconds>', 'wait this long before starting').argParser(count).default(0),
      new Option('--feature-gates <gates>', 'has no effect: every feature is on'),
    ],
  };
  for (const [heading, options] of Object.entries(groups)) {
    for (const option of options) command.addOption(option.helpGroup(heading));
  }
  return withExamples(command, [
    'sdk-server --local',
    'sdk-server --local -f gameserver.yaml',
    'sdk-server --gameserver-name my-laptop --kubeconfig .regatta/kubeconfig',
  ]);
}
