import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** Each may import only from those before it. The linter sees cycles between files, but not between folders. */
const ORDER =
  `.. version.ts errors.ts overload.ts helpers objects inputs gameserver pod fleet records match lifecycle.ts
  annotations multicluster allocation autoscaler kinds.ts access sdk process container admission`.split(/\s+/);

const placeOf = (path: string) => ORDER.indexOf(path.split('/')[0]);

test("the domain's folders import one another in one direction", () => {
  const files = readdirSync(import.meta.dirname, { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
  const wrong = files.flatMap((file) =>
    [...readFileSync(join(import.meta.dirname, file), 'utf8').matchAll(/from '(\.[^']+)'/g)]
      .filter(([, path]) => placeOf(join(dirname(file), path)) > placeOf(file))
      .map(([, path]) => `${file} imports ${path}`),
  );
  expect(wrong).toEqual([]);
});
