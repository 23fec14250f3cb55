// A registry with one private image under any name, which counts its downloads and can hold them up.
import { execFileSync } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { addBusyBox } from './make-image.ts';

/** with-engine lets Podman reach it without TLS. */
export const REGISTRY = '127.0.0.1:5000';
export const LOGIN = { username: 'studio', password: 'sesame>>>???:é' };

const GAME = 'trap exit TERM; wget -qO- --post-data={} http://127.0.0.1:9358/ready; sleep 1000 & wait';
const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
const describe = (type, bytes) => ({
  mediaType: `application/vnd.oci.image.${type}`,
  size: bytes.length,
  digest: digestOf(bytes),
});

function makeLayer(): Buffer {
  const root = mkdtempSync(join(tmpdir(), 'regatta-layer-'));
  addBusyBox(root);
  writeFileSync(join(root, 'build'), randomUUID());
  const archive = execFileSync('tar', ['-c', '-C', root, '.'], { maxBuffer: 1 << 26 });
  rmSync(root, { recursive: true });
  return archive;
}

export async function startRegistry() {
  const archive = makeLayer();
  const layer = gzipSync(archive);
  const config = JSON.stringify({
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: ['PATH=/bin'], Cmd: ['sh', '-c', GAME] },
    rootfs: { type: 'layers', diff_ids: [digestOf(archive)] },
  });
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const manifest = {
    schemaVersion: 2,
    mediaType,
    config: describe('config.v1+json', config),
    layers: [describe('layer.v1.tar+gzip', layer)],
  };

  const registry = { downloads: 0, held: Promise.resolve(), close: () => server.close().closeAllConnections() };
  const server = createServer(async ({ url, headers }, response) => {
    const refuse = (status, code, message) =>
      response
        .writeHead(status, { 'www-authenticate': 'Basic realm="test"', 'content-type': 'application/json' })
        .end(JSON.stringify({ errors: [{ code, message }] }));
    if (headers.authorization !== `Basic ${Buffer.from(`${LOGIN.username}:${LOGIN.password}`).toString('base64')}`) {
      return refuse(401, 'UNAUTHORIZED', 'authentication required');
    }
    if (url === '/v2/') return response.end('{}');
    if (url.endsWith('/manifests/2'))
      return response.writeHead(200, { 'content-type': mediaType }).end(JSON.stringify(manifest));
    if (url.endsWith(digestOf(config))) return response.end(config);
    if (!url.endsWith(digestOf(layer))) return refuse(404, 'MANIFEST_UNKNOWN', 'manifest unknown');
    registry.downloads++;
    response.writeHead(200, { 'content-length': layer.length }).write(layer.subarray(0, layer.length / 2));
    await registry.held;
    response.end(layer.subarray(layer.length / 2));
  });
  await once(server.listen(5000, '127.0.0.1'), 'listening');
  return registry;
}
