// What a deploy may do to a program, and what a run that is under way may then come to.
import { dice, listsOf, partsFrom, walk } from './program.ts';

/** It must end as it would have; it must end; or it may also stop with `chart_changed`. */
export const [SAME, GOES_ON, MAY_STOP] = [0, 1, 2];

const is =
  (...kinds) =>
  ({ kind }) =>
    kinds.includes(kind);
const isRoot = (part, { root }) => part === root;
const isChart = is('chart', 'workflow');
const OPS = ['step', 'model', 'wait', 'all', 'ask', 'lag'];
const STATES = ['state', 'timeout', 'pause', 'parallel'];

const listWith = (part, { root }) =>
  walk(root)
    .flatMap(listsOf)
    .find((list) => list.includes(part)) ?? [];
const isListed = (part, program) => !part.ignored && part.kind !== 'tool' && listWith(part, program).length > 0;
const hasSibling = (part, program) => isListed(part, program) && listWith(part, program).length > 1;
const toggleHook = (name) => [SAME, isRoot, (_, { hooks }) => Object.assign(hooks, { [name]: !hooks[name] })];
const set = (change) => (part) => Object.assign(part, typeof change === 'function' ? change(part) : change);

function newPart(kind, { root }, beside, seed) {
  const parts = partsFrom(dice(seed), { firstId: 100 * seed });
  const inWorkflow = walk(root).findLast((one) => isChart(one) && walk(one).includes(beside))?.kind === 'workflow';
  return OPS.includes(kind) ? parts.op(0) : parts[kind === 'invoke' ? kind : 'state'](0, inWorkflow);
}

/** Each has its harm, which parts it fits, and what it does. */
const EDITS = {
  'reword the prompt of': [SAME, is('model', 'agent', 'ask'), set({ reworded: true })],
  'toggle the turn hook of': toggleHook('turn'),
  'toggle the model hook of': toggleHook('model'),
  'toggle the tool hook of': toggleHook('tool'),
  'toggle timeoutMs of': [SAME, (part) => part.kind === 'tool' && !part.hangs, set((it) => ({ timeout: !it.timeout }))],
  'add a tool to': [SAME, is('agent'), set({ hasSpareTool: true })],
  'swap ask and stream in': [
    SAME,
    ({ by }) => by === 'spawn' || by === 'stream',
    set(({ by }) => ({ by: by === 'spawn' ? 'stream' : 'spawn' })),
  ],
  'remove the tool': [GOES_ON, is('tool'), set({ removed: true })],
  'have a hook refuse': [GOES_ON, is('tool'), set({ forbidden: true })],
  'drop the approval of': [GOES_ON, ({ approval }) => approval, set({ approval: false })],
  'take idempotent from': [GOES_ON, (it) => it.kind === 'tool' && it.body.length === 0, set({ idempotent: false })],
  'add a last state to': [
    GOES_ON,
    (part) => part.kind === 'workflow',
    (part, program, seed) => part.states.push(newPart('state', program, part, seed)),
  ],
  'have a hook raise the amount of': [MAY_STOP, is('tool'), set({ raised: true })],
  'add an approval to': [MAY_STOP, (part) => part.kind === 'tool' && !part.approval, set({ approval: 'always' })],
  rename: [
    MAY_STOP,
    (part, program) => !isRoot(part, program) && !is('tool', 'all', 'lag', 'ask')(part),
    set(({ name }) => ({ name: `${name}x` })),
  ],
  'rename the action of': [MAY_STOP, is('role'), set({ action: 'Do' })],
  'rename the machine of': [MAY_STOP, isChart, set({ machineId: 'other' })],
  'toggle the id of': [MAY_STOP, is('invoke'), set(({ hasId }) => ({ hasId: !hasId }))],
  remove: [MAY_STOP, hasSibling, (part, program) => splice(part, program, 1)],
  'insert before': [
    MAY_STOP,
    (part, program) => isListed(part, program) && is(...OPS, ...STATES, 'invoke')(part),
    (part, program, seed) => splice(part, program, 0, newPart(part.kind, program, part, seed)),
  ],
  'move to the front': [
    MAY_STOP,
    (part, program) => hasSibling(part, program) && part.kind !== 'role' && listWith(part, program)[0] !== part,
    (part, program) => listWith(part, program).unshift(...splice(part, program, 1)),
  ],
  'reverse the branches of': [MAY_STOP, is('all', 'parallel'), (part) => (part.branches ?? part.regions).reverse()],
};

function splice(part, program, count, ...added) {
  const list = listWith(part, program);
  return list.splice(list.indexOf(part), count, ...added);
}

const WEIGHTS = { rename: 5, remove: 3, 'insert before': 3, 'move to the front': 3 };

export function randomEdits(roll, program) {
  const most = program.alike ? GOES_ON : roll.pick([SAME, GOES_ON, MAY_STOP, MAY_STOP, MAY_STOP]);
  const fitting = (edit) => walk(program.root).filter((part) => EDITS[edit][1](part, program));
  const possible = Object.keys(EDITS).filter((edit) => EDITS[edit][0] <= most && fitting(edit).length > 0);
  const weightOf = (edit) => (WEIGHTS[edit] ?? 1) * (EDITS[edit][0] === most ? 3 : 1);
  return roll.some(0, 3, (_, at) => {
    const edit = roll.weighted(Object.fromEntries(possible.map((one) => [one, weightOf(one)])));
    return { edit, id: roll.pick(fitting(edit)).id, seed: 3 * roll.int(1, 300) + at };
  });
}

/** An edit whose part is gone does nothing. */
export function edited(original, edits) {
  const program = structuredClone(original);
  let harm = SAME;
  for (const { edit, id, seed } of edits) {
    const [itsHarm, fits, apply] = EDITS[edit];
    for (const part of walk(program.root).filter((one) => one.id === id && fits(one, program))) {
      apply(part, program, seed);
      harm = Math.max(harm, itsHarm);
    }
  }
  return { program, harm };
}
