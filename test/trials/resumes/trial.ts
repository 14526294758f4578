// Compares a broken run with unbroken ones, and makes a failure small enough to read.
import { isDeepStrictEqual } from 'node:util';
import { pathIn } from './build.ts';
import { edited, MAY_STOP, randomEdits, SAME } from './edits.ts';
import { play } from './play.ts';
import { dice, isRun, listsOf, randomProgram, show, walk } from './program.ts';
import { isWithin } from './world.ts';

export function caseFrom(seed) {
  const roll = dice(seed);
  const program = randomProgram(roll);
  const edits = randomEdits(roll, program);
  const versioned = roll.chance(0.15) && edits.length > 0;
  return { program, edits, versioned, onDisk: seed % 10 === 0, schedule: seed };
}

async function straight(program) {
  const outcome = await play(program, 1);
  const [problem] = outcome.world.problems;
  if (problem) throw new Error(`With no store and no break, ${problem.text}:\n${show(program.root)}`);
  return outcome;
}

/** The system's hooks have no version. */
const isOfHook = ({ edit }) => edit.startsWith('have a hook');

function mayStop({ program, edits, versioned }, { wasIdle, reached }) {
  const isAhead = ({ edit, id }) =>
    ['rename', 'remove', 'insert before'].includes(edit) && !/^(role|agent|chart)/.test(id) && !reached.has(id);
  const felt = edits.filter((edit) => (versioned ? isOfHook(edit) : !isAhead(edit)));
  return !wasIdle && edited(program, felt).harm === MAY_STOP;
}

/** Resolves with the broken run, whose world has all that went wrong. */
export async function judge({ program, edits, versioned, onDisk, schedule }) {
  const { program: deployed, harm: itsHarm } = edited(program, edits);
  const outcome = await play(program, schedule, { broken: true, deployed, versioned, onDisk });
  const { world, stopped, askedAgain } = outcome;
  if (world.problems.length > 0) return outcome;
  const keepsCode = versioned && isRun(program.root) && !edits.some(isOfHook);
  const harm = stopped || keepsCode || !outcome.deployed ? SAME : itsHarm;
  if (stopped && !mayStop({ program, edits, versioned }, outcome.deployed)) {
    world.problem('needless stop', 'a harmless deploy stopped the run');
  }

  const unbroken = [await straight(program), ...(harm === SAME ? [] : [await straight(deployed)])];
  const isDue = (path) => ![...world.waived].some((outer) => isWithin(path, outer));
  for (const path of unbroken[0].world.effects.keys()) {
    const isInAll = unbroken.every((one) => one.world.effects.has(path));
    if (isInAll && isDue(path) && !world.effects.get(path)?.ended) world.problem('false done', `${path} was not done`);
  }
  for (const { path, data, sent, acknowledged, heard } of world.questions.values()) {
    if (!isDue(path)) continue;
    if (sent.length === 0) world.problem('false done', `${path} was asked, and the run ended with no answer`);
    else if (acknowledged && !data.tool && !heard) world.problem('answer lost', `no code got the answer to ${path}`);
  }
  for (const receipt of receiptsOf(outcome).filter((one) => one.includes('#'))) {
    const last = world.effects.get(pathIn(receipt)).receipt;
    if (last !== receipt) world.problem('wrong result', `the output has ${receipt}, and what was done is ${last}`);
  }
  const miscounted = receiptsOf(outcome).find((receipt) => /^turn(\d) is turn (?!\1)/.test(receipt));
  if (miscounted) world.problem('wrong result', `the chart lost its context: ${miscounted}`);
  if (outcome.printed) world.problem('printed', outcome.printed);
  if (harm !== SAME) return outcome;

  if (askedAgain) world.problem('answer lost', `${askedAgain} was asked again, though nothing in it had changed`);
  for (const { path, keys } of world.effects.values()) {
    if (new Set(keys).size > 1) world.problem('key changed', `${path} was run again with another scope.key`);
    if (isDue(path) && !unbroken[0].world.effects.has(path)) world.problem('wrong result', `${path} was done`);
  }
  const [got, wanted] = [outcome, unbroken[0]].map((one) =>
    receiptsOf(one).flatMap((receipt) => (isDue(pathIn(receipt)) ? [receipt.replace(/#\d+/, '')] : [])),
  );
  if (!isDeepStrictEqual(got, wanted)) world.problem('wrong result', `the output is ${got}, and not ${wanted}`);
  return outcome;
}

const receiptsOf = ({ turns }) => turns.flatMap(({ output }) => JSON.parse(output));

const TRAITS = ['timed', 'refused', 'idempotent', 'approval', 'hasId', 'hangs', 'fails'];
const SCHEDULES_TRIED = 25;
const SHRINK_MS = 45_000;

/** The same case with one thing less. */
function* smaller(given) {
  const { program, edits } = given;
  const changed = (change) => {
    const copy = structuredClone(given);
    change(copy, walk(copy.program.root));
    return copy;
  };
  for (const at of edits.keys()) yield changed((copy) => copy.edits.splice(at, 1));
  if (given.versioned) yield { ...given, versioned: false };
  if (given.onDisk) yield { ...given, onDisk: false };
  if (program.turns > 1) yield changed((copy) => copy.program.turns--);
  for (const part of walk(program.root)) {
    // A role that several asks share is a copy in each.
    const each = (change) => changed((_, all) => all.filter(({ id }) => id === part.id).forEach(change));
    if (part.role) yield { ...given, program: { ...program, root: part.role } };
    for (const [index, list] of listsOf(part).entries()) {
      if (list.length === 1 && (part.rounds || part.invokes || part.members)) continue;
      for (const [at, inner] of list.entries()) {
        if (inner.ignored) continue;
        yield each((copy) => listsOf(copy)[index].splice(at, 1));
        const inside = inner.branches ?? inner.regions ?? (inner.body?.length && inner.kind === 'step' && [inner.body]);
        if (inside) yield each((copy) => listsOf(copy)[index].splice(at, 1, ...structuredClone(inside.flat())));
      }
    }
    if (part.rounds?.length > 1) for (const at of [0, 1]) yield each((copy) => copy.rounds.splice(at, 1));
    for (const trait of TRAITS) if (part[trait]) yield each((copy) => Object.assign(copy, { [trait]: false }));
  }
  for (const [name, isOn] of Object.entries(program.hooks)) {
    if (isOn) yield changed((copy) => Object.assign(copy.program.hooks, { [name]: false }));
  }
}

/** The shortest of some schedules by which the case goes wrong in that way. */
async function failing(given, kind, { tryAll = false } = {}) {
  let best = null;
  for (let more = 0; more < SCHEDULES_TRIED * (tryAll ? 2 : 1) && (tryAll || !best); more++) {
    const tried = { ...given, schedule: given.schedule + more };
    const { problems, log } = (await judge(tried)).world;
    if (problems[0]?.kind === kind && !(best?.log.length <= log.length)) best = { ...tried, log };
  }
  return best;
}

export async function explain(seed, kind) {
  let small = caseFrom(seed);
  const deadline = performance.now() + SHRINK_MS;
  // One that was tried in vain is not tried again until the others have been.
  for (let at = 0, inVain = 0, all = [...smaller(small)]; inVain < all.length && performance.now() < deadline; ) {
    const found = await failing(all[at % all.length], kind);
    if (found) [small, all, inVain] = [found, [...smaller(found)], 0];
    else [at, inVain] = [at + 1, inVain + 1];
  }
  const { program, edits, versioned, onDisk, log } = await failing(small, kind, { tryAll: true });
  const hooks = Object.keys(program.hooks).filter((name) => program.hooks[name]);
  const after = show(edited(program, edits).program.root);
  return [
    `Seed ${seed}: ${kind}${onDisk ? ', on SQLite' : ''}`,
    show(program.root),
    hooks.length > 0 && `Hooks: ${hooks.join(', ')}`,
    edits.length > 0 &&
      `Deploy${versioned ? ', as version 2' : ''}: ${edits.map((it) => `${it.edit} ${it.id}`).join('; ')}`,
    after !== show(program.root) && after,
    `Schedule:\n  ${log.join('\n  ')}`,
  ]
    .filter(Boolean)
    .join('\n');
}
