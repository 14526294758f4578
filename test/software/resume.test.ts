import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createSystem } from '../../src/runtime/system.ts';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { recordingStore } from '../runtime/recording-store.ts';
import { folder, git, read } from './folders.ts';

const EVERY = 7;

test('a run that is killed after an effect, and before its result is stored, ends with the same files', async () => {
  const parent = folder();
  const dir = join(parent, 'bill');
  const play = async (store) => {
    await using system = createSystem({ store, model: demoModel });
    const team = softwareTeam({ testCommand: 'grep -q % src/split.js' });
    const { changed } = await system.start(team, { dir, job: 'build', request: demoRequest }, { id: 'run' }).result;
    return {
      files: changed.map((path) => [path, read(dir, path)]),
      status: git(dir, 'status', '--porcelain'),
      commits: git(dir, 'rev-list', '--count', 'HEAD'),
    };
  };

  const recording = recordingStore();
  const kills = [];
  const append = (lease, commit) => {
    const stored = recording.commits.length;
    if (stored % EVERY === EVERY - 1 && existsSync(dir)) {
      cpSync(dir, join(parent, String(stored)), { recursive: true, preserveTimestamps: true });
      kills.push(stored);
    }
    return recording.append(lease, commit);
  };
  const unbroken = await play({ ...recording, append });
  expect(unbroken).toMatchObject({ status: '', commits: '1' });
  expect(kills.length).toBeGreaterThan(5);

  for (const stored of kills) {
    rmSync(dir, { recursive: true });
    cpSync(join(parent, String(stored)), dir, { recursive: true, preserveTimestamps: true });
    expect(await play(await recording.after(stored)), `after ${stored} commits`).toEqual(unbroken);
  }
});
