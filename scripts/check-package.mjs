// Installs the last commit outside the checkout, from `npm pack` and from a git URL, and hosts a match with each.
// Usage: node scripts/check-package.mjs [NODE...]    Each NODE is a node program to try; the default is this one.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

/** The example game needs it, as any game needs an SDK. Regatta does not. */
const SDK = '@google-cloud/agones-sdk';
const { devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const nodes = process.argv.length > 2 ? process.argv.slice(2).map((path) => resolve(path)) : [process.execPath];
const scratch = mkdtempSync(join(tmpdir(), 'regatta-package-'));

const run = (options, program, ...args) =>
  execFileSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], ...options }).trim();
const npm = (cwd, ...args) => run({ cwd }, 'npm', ...args, '--no-audit', '--no-fund', '--loglevel=error');

function pack() {
  const clone = join(scratch, 'clone');
  run({}, 'git', '-c', 'advice.detachedHead=false', 'clone', '--quiet', '.', clone);
  npm(clone, 'ci', '--ignore-scripts', '--include=dev');
  return join(clone, npm(clone, 'pack').split('\n').at(-1));
}

function install(name, source) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  npm(project, 'install', source, `${SDK}@${devDependencies[SDK]}`);
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
  assert.deepEqual(Object.keys(packages['node_modules/regatta'].dependencies), ['libsql'], 'dist/ bundles all else');
  const notices = readFileSync(join(project, 'node_modules/regatta/dist/NOTICES.txt'), 'utf8');
  assert.match(notices, /^commander [\d.]+ MIT\n[^=]*Permission is hereby granted/m, 'with its licence');
  return project;
}

const MATCHMAKER = `
  import { readFileSync } from 'node:fs';
  import { AllocatorClient } from 'regatta/client';
  const [url, tls] = process.argv.slice(1);
  const [ca, cert, key] = ['ca.crt', 'client.crt', 'client.key'].map((name) => readFileSync(tls + '/' + name));
  const gameServerSelectors = [{ matchLabels: { 'agones.dev/fleet': 'echo' } }];
  const allocator = new AllocatorClient({ url, ca, cert, key });
  console.log(JSON.stringify(await allocator.allocate({ namespace: 'default', gameServerSelectors })));
  process.exit();`;

async function allocatorUrlOf(up) {
  for await (const line of createInterface(up.stdout)) {
    const [, url] = /Allocator: +(\S+)/.exec(line) ?? [];
    if (url) return url;
  }
  throw new Error('regatta up ended before it was ready');
}

async function hostAMatch(project, node) {
  const dataDir = mkdtempSync(join(scratch, 'data-'));
  const env = { PATH: dirname(node) + delimiter + process.env.PATH, REGATTA_DATA_DIR: dataDir };
  const options = { cwd: join(project, 'node_modules/regatta'), env };
  const program = join(project, 'node_modules/.bin/regatta');
  const regatta = (line) => run(options, program, ...line.split(' '));

  const flags = '-f examples/fleet.yaml --api-port 0 --allocator-port 0 --log-level warn'.split(' ');
  const up = spawn(program, ['up', ...flags], { ...options, stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(up, 'exit');
  try {
    const url = await allocatorUrlOf(up);
    up.stdout.resume();
    regatta('rollout status echo --timeout 2m');
    // With a context, the kubeconfig is read by the library that clusters need.
    const kubeconfig = `--kubeconfig ${join(dataDir, 'kubeconfig')} --context regatta`;
    const { address, ports } = JSON.parse(regatta(`allocate echo -o json ${kubeconfig}`)).status;
    assert.match(run(options, node, 'examples/player.mjs', address, `${ports[0].port}`, 'ahoy'), /ahoy/);
    const asked = run({ cwd: project }, node, '--input-type=module', '-e', MATCHMAKER, url, join(dataDir, 'tls'));
    assert.match(asked, /"gameServerName":"echo-/);
    regatta('doctor');
  } finally {
    regatta('down --force');
    await ended;
  }
}

try {
  const sources = { pack: pack(), git: `git+${pathToFileURL('.')}#${run({}, 'git', 'rev-parse', 'HEAD')}` };
  for (const [name, source] of Object.entries(sources)) {
    const project = install(name, source);
    for (const node of nodes) {
      await hostAMatch(project, node);
      console.log(`ok: installed from ${name}, it hosts a match on Node.js ${run({}, node, '--version')}`);
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
