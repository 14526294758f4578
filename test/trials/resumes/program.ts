// Random programs, as data. A part's `id` says what it does in the world, and no edit changes it. Its `name` is all
// that the runtime knows of it.
import { randomFrom } from '../processes.ts';

export function dice(seed) {
  // The first numbers of seeds that are close would be close too.
  const random = randomFrom(Math.imul(seed ^ (seed >>> 7) ^ 0x5bd1e995, 0x9e3779b1));
  const int = (from, to) => from + Math.floor(random() * (to - from + 1));
  const pick = (items) => items[int(0, items.length - 1)];
  return {
    int,
    pick,
    chance: (share) => random() < share,
    some: (from, to, make) => Array.from({ length: int(from, to) }, make),
    /** A key, as likely as its weight. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([key, weight]) => Array(Number(weight)).fill(key))),
  };
}

/**
 * In a program that is `alike`, steps and waits share names, model calls share a label, and asks share a role, so only
 * their order tells them apart. No runtime could notice that such parts were moved, so it gets no edit that moves any.
 */
export function partsFrom({ pick, chance, some, weighted }, { alike = false, firstId = 1 } = {}) {
  let count = firstId;
  const part = (kind, rest = {}) => {
    const id = `${kind}${count++}`;
    return { kind, id, name: alike && ['step', 'wait', 'model'].includes(kind) ? kind : id, ...rest };
  };
  const body = (depth, most = 3) => some(1, most, () => op(depth));
  const helpers = [];
  const helper = (depth) => {
    helpers[depth] = (alike && helpers[depth]) || role(depth);
    return structuredClone(helpers[depth]);
  };

  const ops = {
    step: (depth) =>
      part('step', {
        idempotent: chance(0.4),
        fails: chance(0.1),
        body: depth > 0 && chance(0.25) ? body(depth - 1, 2) : [],
      }),
    model: () => part('model', { timed: chance(0.5) }),
    wait: () => part('wait', { refused: chance(0.25), timed: chance(0.1) }),
    // I/O outside a step, such as a look at a cache, which takes another time in each process.
    lag: () => part('lag'),
    all: (depth) => part('all', { branches: some(2, 3, () => body(depth - 1, 2)) }),
    ask: (depth) =>
      part('ask', { by: pick(['ask', 'spawn', 'stream', 'tell']), timed: chance(0.3), role: helper(depth - 1) }),
  };
  function op(depth) {
    const nested = depth > 0 ? 3 : 0;
    return ops[weighted({ step: 4, model: 4, wait: 4, lag: alike ? 0 : 1, all: nested, ask: nested })](depth);
  }

  function tool(depth) {
    const hangs = chance(0.08);
    return part('tool', {
      idempotent: chance(0.3),
      approval: pick([false, 'always', 'always', 'until it is shown']),
      refused: chance(0.35),
      timeout: hangs || chance(0.3),
      hangs,
      body: chance(0.4) ? body(Math.max(0, depth - 1), 2) : [],
    });
  }

  function invoke(depth, inWorkflow) {
    const made = inWorkflow ? ops[chance(0.5) ? 'step' : 'ask'](Math.max(1, depth)) : op(depth);
    if (inWorkflow && made.kind === 'ask') Object.assign(made, { by: 'ask', timed: false });
    return part('invoke', { hasId: chance(0.4), op: made });
  }

  function state(depth, inWorkflow) {
    const kind = weighted({ state: 7, timeout: 1, pause: 1, parallel: depth > 1 ? 2 : 0 });
    if (kind === 'pause') return part(kind);
    if (kind === 'parallel') return part(kind, { regions: some(2, 2, () => states(depth - 1, inWorkflow, 2)) });
    if (kind === 'state') return part(kind, { invokes: some(1, chance(0.3) ? 2 : 1, () => invoke(depth, inWorkflow)) });
    // Nobody answers, so the chart's timer always wins.
    const stalled = part('step', { idempotent: chance(0.5), body: [op(0), part('wait', { ignored: true })] });
    return part(kind, { invokes: [part('invoke', { op: stalled })] });
  }
  const states = (depth, inWorkflow, most = 3) => some(1, most, () => state(depth, inWorkflow));

  function role(depth, kind = weighted({ role: 4, agent: 3, chart: 2 })) {
    if (kind === 'role') return part(kind, { action: 'Act', body: body(depth, 2 + depth) });
    if (kind === 'chart') return part(kind, { machineId: 'machine', states: states(depth, false) });
    return part(kind, { rounds: some(1, 2, () => some(1, 2, () => tool(depth))) });
  }

  const workflow = (depth) => part('workflow', { machineId: 'machine', states: states(depth, true) });
  const team = (depth) => part('team', { members: some(2, 3, () => role(depth - 1, 'role')) });
  return { op, invoke, state, role, workflow, team };
}

export const isRun = ({ kind }) => kind === 'workflow' || kind === 'team';

export function randomProgram(roll) {
  const alike = roll.chance(0.25);
  const parts = partsFrom(roll, { alike });
  const root = parts[roll.weighted({ role: 5, workflow: 4, team: 1 })](roll.int(1, 2));
  const hooks = Object.fromEntries(['turn', 'model', 'tool'].map((name) => [name, roll.chance(0.2)]));
  return { root, alike, hooks, turns: isRun(root) ? 1 : roll.int(1, 2) };
}

/** The lists of parts that a part has. */
export const listsOf = ({ body, branches = [], rounds = [], regions = [], states, invokes, members }) =>
  [body, states, invokes, members, ...branches, ...rounds, ...regions].filter(Boolean);

/** A part and all that are in it. */
export const walk = (part) => [
  part,
  ...[...listsOf(part).flat(), part.role, part.op].filter(Boolean).flatMap((inner) => walk(inner)),
];

export function show(part, indent = '') {
  const { kind, id, name, ...rest } = part;
  const traits = Object.entries(rest).flatMap(([key, value]) =>
    value === true ? [key] : typeof value === 'string' ? [`${key}: ${value}`] : [],
  );
  const head = `${indent}${id}${name === id ? '' : ` "${name}"`}${traits.length > 0 ? ` (${traits.join(', ')})` : ''}`;
  const lists = [...listsOf(part), [part.role ?? part.op].filter(Boolean)].filter((list) => list.length > 0);
  const shown = lists.map((list) => list.map((inner) => show(inner, `${indent}  `)).join('\n'));
  return [head, shown.join(`\n${indent}  --\n`)].filter(Boolean).join('\n');
}
