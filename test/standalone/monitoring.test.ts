import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { hasTool } from '../support/tools.ts';

const promtool = (args, input = '') => {
  // A child's standard input is a socket, which cannot be opened by name.
  const { status, stdout, stderr } = spawnSync('sh', ['-c', `cat | promtool ${args}`], { input, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
};

describe.skipIf(!hasTool('promtool'))('monitoring', () => {
  test('each alert fires for its fault, and none for a healthy installation', () => {
    promtool('test rules test/monitoring/alerts.test.yaml');
  });

  test("the dashboard's queries are valid", () => {
    const { panels } = JSON.parse(readFileSync('deploy/chart/monitoring/dashboard.json', 'utf8'));
    const rules = panels
      .flatMap(({ targets }) => targets)
      .map(({ expr }, index) => ({ record: `query_${index}`, expr: expr.replaceAll('$__rate_interval', '5m') }));
    promtool('check rules /dev/stdin', JSON.stringify({ groups: [{ name: 'dashboard', rules }] }));
  });
});
