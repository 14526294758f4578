import { PassThrough } from 'node:stream';
import { startViewer } from 'rolechart/inspect';
import { expect, onTestFinished, test, vi } from 'vitest';
import { drive } from '../../src/cli/drive.ts';
import { actor, testSystem } from '../support.ts';
import { asking, connect, eventually, opened } from './support.ts';

test('a question at the terminal ends when the viewer answers it, and the next line answers the next', async () => {
  const [keyboard, screen] = [new PassThrough(), []];
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(keyboard);
  for (const name of ['stdout', 'stderr'])
    vi.spyOn(process[name], 'write').mockImplementation((text) => screen.push(text));
  onTestFinished(() => vi.restoreAllMocks());
  const system = testSystem();
  const viewer = await opened(startViewer(system));
  const alice = actor('Alice', async ({ wait }) => `${await wait('first')} ${await wait('second')}`);
  const run = system.start(asking(alice), 'Go');
  const attendance = { run, ask: ({ name }, prompt) => prompt(`${name}?`) };
  const finished = drive(system, () => Object.assign(run, { attendance }), {});
  await eventually(() => expect(screen).toContain('first?'));
  const { socket } = await connect({ ...viewer, run: run.id });
  socket.send(JSON.stringify({ type: 'answer', waitId: system.eventsOf('wait.opened')[0].wait.id, value: 'clicked' }));
  await eventually(() => expect(screen).toContain('second?'));
  keyboard.write('typed\n');
  await finished;
  expect(system.eventsOf('turn.ended')[0].reply.content).toBe('clicked typed');
});
