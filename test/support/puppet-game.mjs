// A game that does what its UDP or TCP packets tell it to. It uses the REST SDK, so it starts quickly.
import { exec, spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:net';

const [port, ...flags] = process.argv.slice(2);

// In a container, packets come from outside its own loopback.
const host = process.env.PUPPET_HOST ?? '127.0.0.1';

const sdk = (method, path, body = {}, sdkPort = process.env.AGONES_SDK_HTTP_PORT) =>
  new Promise((resolve, reject) => {
    const target = { host: '127.0.0.1', port: sdkPort, method, path };
    const headers = { 'content-type': 'application/json' };
    request({ ...target, headers }, (reply) => resolve(reply.resume().statusCode))
      .on('error', reject)
      .end(JSON.stringify(body));
  });
const label = (key, value) => sdk('PUT', '/metadata/label', { key, value });

// It outlives a lost sidecar, so that only Regatta can be what ends it.
const pings = setInterval(() => sdk('POST', '/health').catch(() => {}), 200);

const commands = {
  describe: () => ({
    pid: process.pid,
    sidecarPid: process.ppid,
    cwd: process.cwd(),
    env: process.env,
    flags,
  }),
  label,
  sdk: (path, body) => sdk('POST', path, body),
  sdkAt: (sdkPort, path) => sdk('POST', path, {}, sdkPort),
  mute: () => clearInterval(pings),
  print: (text) => writeFileSync('/dev/stdout', `${text}\n`),
  shell: (script) => new Promise((resolve) => exec(script, (_, stdout, stderr) => resolve(stdout + stderr))),
  spawn: (options) => spawn('/bin/sleep', ['600'], { stdio: 'inherit', ...options }).pid,
  async exit(code, lastCall) {
    if (lastCall) await sdk('POST', lastCall);
    setTimeout(() => process.exit(code), 20);
  },
};

async function obey(packet) {
  const [command, ...args] = JSON.parse(packet);
  return JSON.stringify((await commands[command](...args)) ?? 'done');
}

const udp = createSocket('udp4', async (packet, from) => udp.send(await obey(packet), from.port, from.address));
await once(udp.bind(Number(port), host), 'listening');
if (flags.includes('--tcp')) {
  const tcp = createServer((socket) => socket.once('data', async (packet) => socket.end(await obey(packet))));
  await once(tcp.listen(Number(port), host), 'listening');
}
if (flags.includes('--ignore-sigterm'))
  process.on('SIGTERM', async () => console.log(`SIGTERM, and the SDK says ${await label('got', 'sigterm')}`));
await sdk('POST', '/ready');
