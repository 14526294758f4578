import { expect, test } from 'vitest';
import { killTrial } from './kill.ts';
import { randomFrom } from './processes.ts';

test.for(['debate', 'agent', 'chart', 'software', 'approvals', 'deploys', 'conversation'])(
  'after kill -9, the subject "%s" ends as an unbroken run does and repeats no finished effect',
  { timeout: 600_000 },
  async (name) => {
    expect(await killTrial(name, 2, randomFrom(700))).toMatchObject({ kills: 2 });
  },
);
