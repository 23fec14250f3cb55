// Asks real games what a player's client asks them, without the library that Regatta uses.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

export const example = (name: string) => parse(readFileSync(`examples/${name}.yaml`, 'utf8'));

async function talk<T>(address: string, port: number, steps: (ask: (packet: Buffer) => Promise<Buffer>) => Promise<T>) {
  const socket = createSocket('udp4');
  const ask = async (packet: Buffer) => {
    const repeat = setInterval(() => socket.send(packet, port, address), 1000);
    socket.send(packet, port, address);
    const answer = once(socket, 'message', { signal: AbortSignal.timeout(30_000) });
    return (await answer.finally(() => clearInterval(repeat)))[0];
  };
  return steps(ask).finally(() => socket.close());
}

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const OUR_TOKEN = '12345678';

/** A Teeworlds 0.7 server hands out a token, and describes itself to whoever shows it. */
export const askTeeworlds = (address: string, port: number) =>
  talk(address, port, async (ask) => {
    const token = (await ask(Buffer.concat([hex(`040000 ffffffff 05 ${OUR_TOKEN}`), Buffer.alloc(512)]))).subarray(
      8,
      12,
    );
    const info = await ask(Buffer.concat([hex('21'), token, hex(`${OUR_TOKEN} ffffffff`), Buffer.from('gie3\x01')]));
    const [version, name, , map] = info
      .subarray(info.indexOf('inf3') + 5)
      .toString()
      .split('\0');
    return { version, name, map };
  });

export const askOpenArena = (address: string, port: number, command = 'getstatus') =>
  talk(address, port, async (ask) =>
    (await ask(Buffer.from(`\xff\xff\xff\xff${command}`, 'latin1'))).toString('latin1', 4),
  );
