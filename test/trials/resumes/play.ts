// Takes one program to its end by a random schedule. It needs vitest's fake timers: leases and suspensions go by
// `Date` and `setInterval`, whatever the system's clock.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { createSystem, memoryStore } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { vi } from 'vitest';
import { build, messageFor, modelFor, TIMEOUT_MS } from './build.ts';
import { dice, isRun as isWorkflow, walk } from './program.ts';
import { World } from './world.ts';

const MAX_MOVES = 2000;
const MAX_BREAKS = 6;
const SUSPENDED_AFTER_MS = 2500;
const PATIENCE_MS = 4 * TIMEOUT_MS;

/** Until nothing is left to happen but by a timer. */
async function settle() {
  do await setImmediate();
  while (process.getActiveResourcesInfo().includes('Immediate'));
}

async function pass(ms, isOver = () => false) {
  let isUp = false;
  const timer = setTimeout(() => (isUp = true), ms);
  while (!isUp && !isOver()) {
    vi.advanceTimersToNextTimer();
    await settle();
  }
  clearTimeout(timer);
}

const textOf = (output) =>
  output.messages ? JSON.stringify(output.messages.slice(1).flatMap(({ content }) => JSON.parse(content))) : output;

/** One process's way to the store. Once it is killed, nothing gets through. */
function connect(store, life, world) {
  const guarded =
    (name) =>
    async (lease, given, ...rest) => {
      if (name === 'append' && life.hasSlowDisk) await world.lag();
      const isLast = name === 'append' && life.writesLeft-- === 0;
      if (isLast && world.roll.chance(0.5)) life.kill('before a write');
      if (life.killed) throw new Error('The process is gone.');
      const result = await store[name](lease, name === 'append' ? JSON.parse(JSON.stringify(given)) : given, ...rest);
      if (isLast) life.kill('after a write');
      if (life.killed) throw new Error('The process is gone.');
      return result;
    };
  const calls = Object.keys(store).filter((name) => !['watch', 'close'].includes(name));
  return { ...store, ...Object.fromEntries(calls.map((name) => [name, guarded(name)])) };
}

/**
 * With no `broken`, it runs in memory and straight through. Otherwise it is suspended, stopped and killed, `deployed`
 * replaces the program at one of the restarts, and if that stops with `chart_changed` the old code comes back.
 */
export async function play(program, seed, { broken, deployed, versioned, onDisk } = {}) {
  const roll = dice(seed);
  const world = new World(roll);
  const folder = broken && onDisk ? mkdtempSync(join(tmpdir(), 'rolechart-trial-')) : undefined;
  const store = folder ? sqlite(join(folder, 'runs.db'), { sync: 'normal' }) : broken ? memoryStore() : undefined;
  const parts = new Map([program, deployed ?? program].flatMap(({ root }) => walk(root)).map((it) => [it.id, it]));
  const partAt = (path) => parts.get(path.split('/').at(-1));
  const turns = Array.from({ length: program.turns }, (_, at) => ({ path: `turn${at + 1}` }));
  const isRun = isWorkflow(program.root);
  const outcome = { world, turns, breaks: [], stopped: undefined, deployed: undefined };
  const isPatient = roll.chance(0.6);
  const restartsBeforeDeploy = roll.int(0, 2);
  let [restarts, life] = [0, undefined];

  async function begin() {
    const isNew = deployed && restarts++ > restartsBeforeDeploy && !outcome.stopped;
    if (isNew && !outcome.deployed) {
      world.log.push('DEPLOY');
      const wasIdle = !isRun && turns.every(({ isSent, output }) => !isSent || output);
      outcome.deployed = { wasIdle, reached: new Set(world.reached) };
    }
    const nowhere = new World(dice(0));
    const mine = { isNew, writesLeft: -1, hasSlowDisk: roll.chance(0.3), begun: world.begun, commands: 0, idleMs: 0 };
    mine.rerunnable = world.rerunnable.length;
    const outside = () => (mine.killed || mine.gone ? nowhere : world);
    const old = build(program, outside);
    const versioning = versioned ? { version: 2, previous: [old.definition] } : {};
    const { definition, hooks } = isNew ? build(deployed, outside, versioning) : old;
    const model = modelFor(parts, outside);
    const system = createSystem({ model, hooks, store: store && connect(store, mine, world) });
    const failed = (error) => {
      if (outside() !== world || mine.stopping) return;
      if (error.code === 'chart_changed') mine.changed ??= error;
      else world.problem('failed', `${error.code}: ${error.message}`);
    };
    const kill = (when) => {
      if (mine.killed) return;
      world.log.push(`KILL ${when}`);
      outcome.breaks.push('kill');
      world.cut({ midWrite: when !== 'at rest' });
      mine.killed = true;
    };
    system.events$.subscribe(({ type, error }) => {
      if (type === 'warning' && error.code === 'chart_changed') failed(error);
      if (type !== 'run.suspended' || mine.killed || mine.stopping) return;
      world.log.push('(suspended)');
      outcome.breaks.push('suspension');
    });
    life = Object.assign(mine, { system, failed, kill, cursor: (await store?.get('it'))?.cursor });
    if (broken && roll.chance(0.1)) mine.writesLeft = roll.int(0, 2);

    const input = messageFor('turn1', 'start');
    life.handle = isRun ? system.start(definition, input, { id: 'it' }) : system.open(definition, 'it');
    if (isRun)
      life.handle.result.then((output) => mine.killed || Object.assign(turns[0], { output: textOf(output) }), failed);
    const next = ({ type, message, replyId, reply, error }) => {
      if (type === 'turn.queued') Object.assign(turns.find(({ path }) => path === message.id) ?? {}, { replyId });
      const turn = type === 'turn.ended' && turns.find((one) => one.replyId === replyId);
      if (turn && error) world.problem('failed', `${turn.path} ended with ${error.code}: ${error.message}`);
      else if (turn) turn.output = reply.content;
    };
    if (!isRun) life.handle.events().subscribe({ next, error: failed });
  }

  const finishable = () => [...world.pending].filter(({ hangs }) => !hangs);
  function finish() {
    for (let more = true; more && finishable().length > 0; more = roll.chance(0.2)) {
      const effect = roll.pick(finishable());
      world.log.push(`${effect.path} ends`);
      effect.end();
    }
  }

  async function end({ drainMs = 0 } = {}) {
    let isStopped = false;
    life.stopping = true;
    if (drainMs === 0 && !life.killed) world.cut();
    life.gone = drainMs === 0;
    void life.system.stop({ drainMs }).then(() => (isStopped = true));
    await settle();
    if (drainMs > 0) {
      for (; finishable().length > 0 && !life.killed; await settle()) finish();
      if (!life.killed) world.atRest();
      if (!life.killed) world.cut();
      life.gone = true;
    }
    await pass(PATIENCE_MS, () => isStopped);
    if (!isStopped) world.problem('stuck', 'stop() never resolved');
    world.pending.clear();
  }

  async function restart(how, options) {
    if (how) world.log.push(how.toUpperCase());
    if (how) outcome.breaks.push(how);
    await end(options);
    await pass(roll.pick([1, 1, 7000]));
    await begin();
  }

  /** Its caller does not wait, as a person would not: the run may be held, or another process may have its lease. */
  function command(target, send, onTaken) {
    const mine = life;
    target.sending = mine;
    mine.commands++;
    const isStale = ({ code }) => code === 'not_found' || (code === 'conflict' && isRun);
    send()
      .then(
        () => mine.killed || onTaken(),
        (error) => isStale(error) || mine.failed(error),
      )
      .finally(() => target.sending === mine && Object.assign(target, { sending: undefined }));
  }

  function answer(question) {
    const { path, waitId, data: shown, acknowledged } = question;
    const given = { approved: !partAt(path).refused, shown };
    world.log.push(`${path} is ${given.approved ? 'approved' : 'refused'}`);
    if (acknowledged && isDeepStrictEqual(acknowledged.shown, shown)) {
      world.problem('answer lost', `${path} was answered, and the same was asked again`);
    } else if (acknowledged && !partAt(path).timed) outcome.askedAgain = path;
    question.sent.push(given);
    const send = () => life.handle.answer(waitId, shown.tool ? given.approved : { approved: given.approved, to: path });
    command(question, send, () => Object.assign(question, { acknowledged: given }));
  }

  function tell(turn) {
    world.log.push(`${turn.path} is told`);
    turn.isSent = true;
    const send = () => life.handle.tell({ id: turn.path, content: messageFor(turn.path, 'start') });
    command(turn, send, () => Object.assign(turn, { told: true }));
  }

  async function rollBack() {
    world.log.push(`chart_changed: ${life.changed.message}`);
    const { status, cursor } = await store.get('it');
    const rerun = world.rerunnable.slice(life.rerunnable);
    for (const effect of rerun) Object.assign(effect, { stored: false, mayRepeat: true });
    if (!life.isNew) world.problem('stranded', `the code that began the run cannot go on with it`);
    else if (status !== 'active') world.problem('touched', `the run stopped with chart_changed, and is ${status}`);
    else if (world.begun > life.begun + rerun.length)
      world.problem('touched', 'an effect began, and then the run stopped');
    else if (cursor !== life.cursor && life.commands === 0) world.problem('touched', 'the journal was written to');
    outcome.stopped = life.changed;
    await restart('roll back');
  }

  async function openQuestions() {
    let waits = [];
    life.handle.waiting().then((found) => (waits = found), life.failed);
    await settle();
    return waits
      .map((wait) => world.show(wait))
      .filter(({ path, sending }) => !partAt(path).ignored && sending !== life);
  }

  const warn = vi.spyOn(console, 'warn').mockImplementation((text) => Object.assign(outcome, { printed: text }));
  const onUnhandled = (error) => world.problem('unhandled', `nothing handles "${error.message}"`);
  process.on('unhandledRejection', onUnhandled);
  await begin();
  for (let moves = 0; world.problems.length === 0; moves++) {
    await settle();
    const questions = life.killed ? [] : await openQuestions();
    if (life.killed) await restart();
    else if (life.changed) await rollBack();
    else if (turns.every(({ output }) => output)) break;
    else if (moves > MAX_MOVES || life.idleMs > PATIENCE_MS) world.problem('stuck', 'the run never ends');
    else {
      world.atRest();
      const next = turns.findIndex(({ told }) => !told);
      const untold = isRun || (isPatient && next > 0 && !turns[next - 1].output) ? undefined : turns[next];
      const useful = {
        finish: finishable().length > 0 ? 12 : 0,
        answer: questions.length > 0 ? 6 : 0,
        tell: untold && untold.sending !== life ? (untold === turns[0] ? 100 : 3) : 0,
      };
      const isIdle = Object.values(useful).every((weight) => weight === 0);
      const mayBreak = broken && outcome.breaks.length < MAX_BREAKS;
      const breaks = { suspend: questions.length > 0 ? 3 : 0, stop: 2, drain: 1, kill: 1, doom: 1 };
      const move = roll.weighted({ ...useful, idle: isIdle ? 20 : 0, ...(mayBreak && breaks) });
      // For each process, since a tool's timeout begins again with it.
      life.idleMs = move === 'idle' ? life.idleMs + 2000 : isIdle ? life.idleMs : 0;
      vi.setSystemTime(Date.now() + 1);
      await {
        finish,
        answer: () => answer(roll.pick(questions)),
        tell: () => tell(untold),
        idle: () => pass(2000, () => life.killed || life.changed),
        suspend: () => pass(SUSPENDED_AFTER_MS, () => life.killed || life.changed),
        stop: () => restart('stop'),
        drain: () => restart('drain', { drainMs: 1000 }),
        kill: () => life.kill('at rest'),
        doom: () => Object.assign(life, { writesLeft: roll.int(0, 2) }),
      }[move]();
    }
  }
  life.writesLeft = -1;
  await end();
  vi.clearAllTimers();
  warn.mockRestore();
  process.off('unhandledRejection', onUnhandled);
  await store?.close();
  if (folder) rmSync(folder, { recursive: true });
  return outcome;
}
