// A start keeps the flags of earlier ones, so that a plain `regatta up` never changes who games run as, or their address.
import type { Flags, Settings } from '../../data-folder/folder.ts';
import type { PortRanges } from '../../domain/gameserver/ports.ts';
import type { UpOptions } from './preflight.ts';

const FOR_ONE_START: readonly string[] = ['filename', 'dataDir', 'logLevel', 'resetFlags'];

/** The flags that are in force, and that the next start will keep. Port ranges are changed one by one. */
export function flagsInForce(given: Partial<UpOptions>, last: Settings | undefined): Partial<UpOptions> {
  const kept: Partial<UpOptions> = given.resetFlags ? {} : { ...last?.flags };
  const lasting = Object.entries(given).filter(([name]) => !FOR_ONE_START.includes(name));
  return {
    ...(last && { runtime: last.runtime as UpOptions['runtime'] }),
    ...kept,
    ...Object.fromEntries(lasting),
    ...(given.portRange && { portRange: { ...kept.portRange, ...given.portRange } }),
  };
}

const toRangeTexts = (ranges: PortRanges): string[] =>
  Object.entries(ranges).map(([name, { min, max }]) => `${name === 'default' ? '' : `${name}=`}${min}-${max}`);

/** As they would be typed. */
export const toFlagText = (flags: Flags): string =>
  Object.entries(flags)
    .flatMap(([name, value]) => {
      const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
      const values = name === 'portRange' ? toRangeTexts(value as PortRanges) : [value].flat();
      return values.map((each) => (each === true ? flag : `${flag} ${each}`));
    })
    .join(' ');
