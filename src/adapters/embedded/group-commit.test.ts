import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/clock.ts';
import { GroupCommit } from './group-commit.ts';

test('a run of failed commits is logged once, and is forgotten when nothing more is written', async () => {
  const clock = new FakeClock();
  const logged = [];
  const journal = { commit: () => Promise.reject(new Error('disk full')) };
  const commits = new GroupCommit(journal, clock, { warn: ({ err }) => logged.push(err.message) });
  for (const version of [1, 2]) {
    commits.append({ row: ['Fleet', 'default/harbor', '{}'], version, settle: () => {} });
    await clock.advance(1000);
  }
  expect([logged, commits.isWritable]).toEqual([['disk full'], false]);
  await clock.advance(30_000);
  expect(commits.isWritable).toBe(true);
});
