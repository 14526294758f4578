import { agent, createSystem } from '../../dist/src/index.js';
import { INSTRUCTIONS, QUESTION } from './contender.ts';
import { modelFor } from './contenders/rolechart.ts';
import { heapKb } from './gauge.ts';

const TURNS = 1_000_000;
const TURNS_A_ROLE = 10;
const ROLES_AT_ONCE = 100;

export interface Soak {
  readonly outcomes: Record<string, number>;
  /** After each tenth of the turns. */
  readonly heapsKb: number[];
  readonly handlesLeft: string[];
}

/** Each role takes ten turns, of which one is interrupted and one crashes it. */
export async function soak(): Promise<Soak> {
  const instant = modelFor({});
  const handlesBefore = process.getActiveResourcesInfo();
  const system = createSystem({
    supervision: { backoff: { initialMs: 0 } },
    model: {
      name: 'unsteady',
      call(request, options) {
        const said = request.messages.at(-1)?.content;
        if (said?.endsWith('Crash')) throw new Error('A fault of the role.');
        return said?.endsWith('Hang') ? new Promise(() => {}) : instant.call(request, options);
      },
    },
  });
  const assistant = agent({ name: 'Assistant', instructions: INSTRUCTIONS });
  const outcomes: Record<string, number> = {};

  const live = async (): Promise<void> => {
    const handle = system.spawn(assistant);
    for (let turn = 0; turn < TURNS_A_ROLE; turn++) {
      const asked = handle.ask({ 3: 'Hang', 6: 'Crash' }[turn] ?? QUESTION);
      if (turn === 3) setImmediate(() => handle.interrupt());
      const outcome = await asked.then(
        ({ interrupted }) => (interrupted ? 'interrupted' : 'replied'),
        ({ code }) => code,
      );
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    }
    await handle.stop();
  };

  const heapsKb = [];
  for (let turns = 0; turns < TURNS; ) {
    await Promise.all(Array.from({ length: ROLES_AT_ONCE }, live));
    turns += ROLES_AT_ONCE * TURNS_A_ROLE;
    if (turns % (TURNS / 10) === 0) heapsKb.push(await heapKb());
  }
  await system.stop();
  await heapKb();
  return {
    outcomes,
    heapsKb,
    handlesLeft: process.getActiveResourcesInfo().filter((kind) => !handlesBefore.includes(kind)),
  };
}
