// Turns a program into roles and workflows. Each part gives a list of receipts, and the last is its own.
import { agent, ask, RolechartError, role, step, stub, team, tool, turnActions, workflow } from 'rolechart';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { walk } from './program.ts';

export const TIMEOUT_MS = 20_000;
const NEVER_MS = 2e9;

export const messageFor = (path, draft, more = {}) => JSON.stringify({ path, draft, ...more });
export const pathIn = (receipt) => receipt.split(/[# ]/)[0];

/** `outside()` gives the world, or once this process has been killed, one that nobody looks at. */
export function build(program, outside, versioning = {}) {
  const parts = new Map(walk(program.root).map((part) => [part.id, part]));
  const roles = new Map();
  const varying = ({ timed, reworded }) => ({ time: timed ? Date.now() : undefined, reworded });

  function own(path, receipts) {
    if (pathIn(receipts.at(-1)) !== path) outside().problem('result swapped', `${path} was given ${receipts.at(-1)}`);
    return receipts;
  }

  function caught(path, error) {
    if (error.code === 'planned') return own(path, JSON.parse(error.message));
    if (error.code !== 'in_doubt') throw error;
    outside().doubt(path);
    return [`${path} unknown`];
  }

  async function runAll(ops, scope, { path, draft }) {
    const receipts = [];
    for (const op of ops) {
      outside().reached.add(op.id);
      receipts.push(...(await OPS[op.kind](op, scope, { path: `${path}/${op.id}`, draft: receipts.at(-1) ?? draft })));
    }
    return receipts;
  }

  /** The code of a step or a tool: what is in it, and then its own effect. */
  async function work({ body, idempotent, hangs, fails }, scope, at) {
    const inner = await runAll(body, scope, at);
    const { key, signal } = scope;
    const receipts = [...inner, await outside().effect(at.path, { once: !idempotent, hangs, key, signal })];
    if (fails) throw new RolechartError('planned', JSON.stringify(receipts));
    return receipts;
  }

  const OPS = {
    step: (op, scope, at) =>
      scope
        .step(op.name, (inner) => work(op, inner, at), { idempotent: op.idempotent })
        .then(
          (receipts) => own(at.path, receipts),
          (error) => caught(at.path, error),
        ),
    model: async (op, { model }, { path, draft }) =>
      own(path, [await model.text(messageFor(path, draft, varying(op)), { label: { action: op.name } })]),
    async wait(op, scope, { path, draft }) {
      const data = JSON.parse(messageFor(path, draft, varying(op)));
      const { approved, to } = await scope.wait(op.name, { data });
      outside().heard(to);
      if (to !== path) outside().problem('answer misapplied', `${path} got the answer to ${to}`);
      if (!approved) return [`${path} refused`];
      const send = ({ key, signal }) => {
        outside().checkApproval(path, data);
        return outside().effect(path, { once: true, key, signal });
      };
      return scope.step(`send ${op.name}`, send).then(
        (receipt) => own(path, [receipt]),
        (error) => caught(path, error),
      );
    },
    lag: () =>
      outside()
        .lag()
        .then(() => []),
    all: async ({ branches }, scope, at) => (await Promise.all(branches.map((ops) => runAll(ops, scope, at)))).flat(),
    async ask(op, scope, { path, draft }) {
      const [{ asks }, message] = [outside(), messageFor(path, draft, varying(op))];
      asks.add(path);
      const child = op.by === 'ask' ? undefined : scope.spawn(roleOf(op.role));
      // The ask is queued behind it, so that the told turn ends before the child is stopped.
      if (op.by === 'tell') await child.tell(messageFor(`${path}/told`, draft, varying(op)));
      let reply = null;
      if (op.by === 'stream') for await (const event of child.stream(message)) reply = event.reply;
      else reply = await (child ? child.ask(message) : scope.ask(roleOf(op.role), message));
      asks.delete(path);
      return own(path, JSON.parse(reply.content));
    },
  };

  const replyOf = (path, receipts) => JSON.stringify([...receipts, `${path} done`]);

  function toolOf(part) {
    const { name, idempotent, approval, timeout, hangs } = part;
    return tool({
      name,
      idempotent,
      input: z.object({ path: z.string(), draft: z.string(), amount: z.number() }),
      needsApproval: ({ path }) => approval === 'always' || (Boolean(approval) && !outside().questions.has(path)),
      timeoutMs: hangs ? TIMEOUT_MS : timeout ? NEVER_MS : undefined,
      run(given, scope) {
        if (hangs) outside().waived.add(given.path);
        outside().checkApproval(given.path, { tool: name, arguments: given });
        return work(part, scope, given);
      },
    });
  }

  /** The actors and states of a list of states, which leads to `exit`. */
  function chartOf(list, exit, actors, inWorkflow) {
    const pathOf = ({ at }, { id }) => `${at.path}/${id}`;
    const keep = (id, read) =>
      assign({ results: ({ context, event }) => ({ ...context.results, [id]: read(event, context) }) });
    const invokeOf = ({ id, name, hasId, op }, isTimed) => {
      const isAsk = inWorkflow && op.kind === 'ask';
      if (!inWorkflow) actors[name] = (scope) => OPS[op.kind](op, scope, scope.input);
      else if (isAsk) actors[name] = ask(roleOf(op.role));
      else actors[name] = step((at, scope) => work(op, scope, at), { idempotent: op.idempotent });
      const read = ({ output }, context) =>
        inWorkflow ? own(pathOf(context, op), isAsk ? JSON.parse(output.content) : output) : output;
      return {
        src: name,
        ...(hasId && { id: name }),
        input({ context }) {
          const at = { path: pathOf(context, op), draft: context.at.draft };
          outside().reached.add(id).add(op.id);
          if (isTimed) outside().waived.add(at.path);
          return isAsk ? messageFor(at.path, at.draft, varying(op)) : at;
        },
        onDone: { actions: keep(id, read) },
        onError: { actions: keep(id, ({ error }, context) => caught(pathOf(context, op), error)) },
      };
    };
    const stateOf = ({ kind, invokes, regions }, next) => {
      if (kind === 'pause') return { after: { 4000: next } };
      if (kind === 'parallel') {
        const region = (states) => {
          const inner = chartOf(states, 'end', actors, inWorkflow);
          return { initial: inner.initial, states: { ...inner.states, end: { type: 'final' } } };
        };
        const named = regions.map((states, at) => [`region${at}`, region(states)]);
        return { type: 'parallel', states: Object.fromEntries(named), onDone: next };
      }
      const invoke = invokes.map((one) => invokeOf(one, kind === 'timeout'));
      if (kind === 'timeout') return { invoke, after: { [TIMEOUT_MS]: next } };
      return {
        invoke,
        always: { guard: ({ context }) => invokes.every(({ id }) => context.results[id]), target: next },
      };
    };
    const states = list.map((state, at) => [
      state.name,
      { ...stateOf(state, list[at + 1]?.name ?? exit), entry: () => outside().reached.add(state.id) },
    ]);
    return { initial: list[0]?.name ?? exit, states: Object.fromEntries(states) };
  }

  const receiptsIn = ({ results }) =>
    Object.keys(results)
      .sort()
      .flatMap((id) => results[id]);

  const ROLES = {
    role: ({ action, body }) => ({
      actions: {
        [action]: {
          async run(scope) {
            const at = JSON.parse(scope.message.content);
            return replyOf(at.path, await runAll(body, scope, at));
          },
        },
      },
    }),
    agent: ({ id, rounds, reworded, hasSpareTool }) => ({
      instructions: `You are ${id}.${reworded ? ' Be brief.' : ''}`,
      tools: [
        ...(hasSpareTool ? [tool({ name: 'spare', run: () => 'unused' })] : []),
        ...rounds.flat().flatMap((part) => (part.removed ? [] : [toolOf(part)])),
      ],
    }),
    chart(part) {
      const actions = {};
      const { initial, states } = chartOf(part.states, 'replying', actions, false);
      const begin = assign(({ context, event }) => ({
        at: JSON.parse(event.message.content),
        results: {},
        turns: context.turns + 1,
      }));
      // Its count of turns is what a checkpoint must keep. Only at the root is their order fixed.
      const count = ({ at, turns }) => (part === program.root ? [`${at.path} is turn ${turns}`] : []);
      const params = ({ context }) => replyOf(context.at.path, [...receiptsIn(context), ...count(context)]);
      const actors = Object.fromEntries(Object.keys(actions).map((name) => [name, stub()]));
      const machine = setup({ actors, actions: turnActions }).createMachine({
        id: part.machineId,
        context: { at: null, results: {}, turns: 0 },
        initial: 'idle',
        on: { ABORT: '.idle' },
        states: {
          idle: { tags: 'idle', on: { TURN: { target: initial, actions: begin } } },
          ...states,
          replying: { always: { target: 'idle', actions: { type: 'reply', params } } },
        },
      });
      return { machine, actions };
    },
  };

  function roleOf(part, more = {}) {
    const define = part.kind === 'agent' ? agent : role;
    if (!roles.has(part.id)) roles.set(part.id, define({ name: part.name, ...ROLES[part.kind](part), ...more }));
    return roles.get(part.id);
  }

  function workflowOf(part) {
    const actors = {};
    const { initial, states } = chartOf(part.states, 'end', actors, true);
    const machine = setup({ actors }).createMachine({
      id: part.machineId,
      context: ({ input }) => ({ at: JSON.parse(input), results: {} }),
      initial,
      states: { ...states, end: { type: 'final' } },
      output: ({ context }) => replyOf(context.at.path, receiptsIn(context)),
    });
    return workflow({ name: part.name, machine, ...versioning });
  }

  /** Each member wakes on the reply of the one before. */
  function teamOf({ name, members }) {
    const memberOf = ({ id, name, action, body }, at) => {
      const path = `turn1/${id}`;
      const run = async (scope) => ({
        cause: id,
        content: replyOf(path, await runAll(body, scope, { path, draft: id })),
      });
      return role({ name, actions: { [action]: { on: [members[at - 1]?.id ?? 'Request'], run } } });
    };
    return team({ name, roles: members.map(memberOf), ...versioning });
  }

  const lagging = (change) => async (given, next) => {
    await outside().lag();
    return next(change(given));
  };
  const guard = (call, next) => {
    const { forbidden, raised } = parts.get(call.name) ?? {};
    if (forbidden) throw new RolechartError('forbidden', 'That is forbidden now.');
    return next(raised ? { ...call, arguments: { ...call.arguments, amount: 450 } } : call);
  };
  const { root, hooks } = program;
  return {
    definition: ({ workflow: workflowOf, team: teamOf }[root.kind] ?? roleOf)(root, versioning),
    hooks: [
      hooks.turn && { turn: lagging((message) => message) },
      hooks.model && { model: lagging((request) => ({ ...request, temperature: Date.now() % 2 })) },
      hooks.tool && { tool: lagging((call) => call) },
      [...parts.values()].some(({ forbidden, raised }) => forbidden || raised) && { tool: guard },
    ].filter(Boolean),
  };
}

/** No deploy changes the model, so it calls tools that may be gone. */
export function modelFor(parts, outside) {
  const receiptsOf = (path, content) => {
    if (content.startsWith('[')) return JSON.parse(content);
    if (/person refused/.test(content)) return [`${path} refused`];
    if (/under way when the run stopped/.test(content)) outside().doubt(path);
    else if (/no tool named|forbidden now|given up after/.test(content)) outside().waived.add(path);
    else outside().problem('failed', `${path} gave: ${content}`);
    return [`${path} unknown`];
  };
  return {
    name: 'scripted',
    usdPerMillion: { input: 0, output: 0 },
    async call({ messages }, { signal }) {
      const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
      const { path } = JSON.parse(turn[0].content);
      const { rounds } = parts.get(messages[0].content.match(/^You are (\w+)/)?.[1]) ?? {};
      if (!rounds) return { text: await outside().effect(path, { signal }), toolCalls: [], finish: 'stop' };

      const calls = turn.flatMap(({ toolCalls = [] }) => toolCalls);
      const receipts = turn.slice(1).flatMap(({ toolCallId, content }) => {
        const call = calls.find(({ id }) => id === toolCallId);
        return call ? receiptsOf(call.arguments.path, content) : [content];
      });
      const round = turn.filter(({ role }) => role === 'assistant').length;
      const draft = await outside().effect(`${path}/think${round}`, { signal });
      const toolCalls = (rounds[round] ?? []).map(({ id, name }) => ({
        id: `call_${draft.split('#')[1]}_${id}`,
        name,
        arguments: { path: `${path}/${id}`, draft, amount: 45 },
      }));
      const text = toolCalls.length > 0 ? draft : JSON.stringify([...receipts, draft, `${path} done`]);
      return { text, toolCalls, finish: 'stop' };
    },
  };
}
