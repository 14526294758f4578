import type { EventObject } from 'xstate';
import { UsageError } from '../../runtime/api/errors.ts';
import type { AnyWorkflow, Workflow } from '../../runtime/api/runs.ts';
import { bounded } from '../../runtime/xstate/internals.ts';
import { listedFor, madeUpInput, refuseUnfit } from '../replies.ts';
import { MAX_EVENTLESS } from '../stage.ts';
import { brief } from '../text.ts';
import type { Findings } from './findings.ts';
import { deadEnds } from './graph.ts';
import { type CheckOptions, type Report, type Settings, settingsOf } from './options.ts';
import { problemOf, replay, type Witness } from './problems.ts';
import type { Start, Subject } from './schedule.ts';
import { Search } from './search.ts';
import type { Tally } from './tally.ts';
import { unwoken } from './unwoken.ts';

/**
 * Explores a team or a workflow on the real runtime: every reply of every model, every order in which effects can take
 * place and end, and faults at every point. No model is called, but steps and tools really run, unless `results` stands
 * in for them.
 */
export async function check<Input, Output, Event extends EventObject, Context = unknown>(
  workflow: Workflow<Input, Output, Event, Context>,
  options: CheckOptions<NoInfer<Input>, NoInfer<Output>, NoInfer<Event>, NoInfer<Context>> = {},
): Promise<Report> {
  if (workflow?.kind !== 'workflow') {
    throw new UsageError(
      'invalid_argument',
      'check() takes a workflow, as workflow() or team() makes. Put a role in a team.',
    );
  }
  const settings = settingsOf(options);
  const given = settings.inputs ?? ('input' in options ? [options.input] : undefined);
  const subject = subjectOf(workflow as AnyWorkflow, given, settings);
  const search = new Search(subject);
  await search.run();
  const { tally } = search;
  const { findings, endings, first, oldEnding } = tally;
  const { gaps, notes, coverage } = findings;

  const found = [...tally.problems.values()];
  for (const deadEnd of deadEnds(search.nodes, notes))
    found.push({ ...deadEnd, trace: (await replay(subject, deadEnd)).trace });
  if (settings.from && !(oldEnding && 'output' in oldEnding)) {
    const why = oldEnding ? ` One ended with: ${oldEnding.error.message}` : '';
    gaps.add(`No schedule got the work done on the old code, so its later states were never stored.${why}`);
  }
  const exhaustive = gaps.size === 0;
  if (!endings.done) noteNeverDone(tally, settings);
  const unsent = noteUnused(findings, settings);
  const asleep = first || found.length > 0 ? unwoken(subject.workflow, settings, findings) : [];
  // What comes after a crash, or after an event that was never sent, has not been seen.
  const sawAll = exhaustive && first && unsent.length === 0 && found.every(({ kind }) => kind !== 'crash');
  // No schedule shows what is absent, so any will do as its trace.
  if (sawAll) found.push(...asleep.map((finding) => ({ ...finding, ...(first as Witness) })));
  else for (const { identity } of asleep) notes.add(`No schedule that was run woke ${identity}.`);
  noteUntested(findings);
  return {
    exhaustive,
    gaps: [...gaps],
    schedules: tally.schedules,
    sampled: tally.sampled,
    endings,
    notes: [...(given ? [] : [`The input ${brief(subject.starts[0]?.input)} was made up.`]), ...notes],
    problems: found.map((one) => problemOf(subject, one)),
    untaken: coverage.untaken(subject.workflow),
  };
}

/** New runs begin on the new code, and with `from`, others have begun on the old. Each gets the inputs that it takes. */
function subjectOf(next: AnyWorkflow, inputs: readonly unknown[] | undefined, settings: Settings): Subject {
  const withBound = (one: AnyWorkflow): AnyWorkflow => ({ ...one, machine: bounded(one.machine, MAX_EVENTLESS) });
  const workflow = withBound(next);
  const { from } = settings;
  const starts = (inputs ?? [madeUpInput(next)]).map((input): Start => ({ input }));
  if (!from) return { workflow, starts, settings };
  if (from.name !== next.name) {
    const problem = `\`from\` is named ${from.name}, so ${next.name} would never be given its stored runs.`;
    throw new UsageError('invalid_argument', problem);
  }
  const fitting = inputs?.filter((input) => from.input.safeParse(input).success) ?? [];
  const on = withBound(from);
  const old = (fitting.length > 0 ? fitting : [madeUpInput(from)]).map((input): Start => ({ input, on }));
  const isOnlyOld = ({ input }: Start): boolean => fitting.includes(input) && !next.input.safeParse(input).success;
  const fresh = starts.filter((start) => !isOnlyOld(start));
  return { workflow, starts: [...(fresh.length > 0 ? fresh : [{ input: madeUpInput(next) }]), ...old], settings };
}

function noteNeverDone({ failures, problems, findings }: Tally, { replies }: Settings): void {
  const unfit = failures.get('invalid_output');
  if (unfit?.role && failures.size === 1 && problems.size === 0 && findings.gaps.size === 0) {
    refuseUnfit(unfit.role, listedFor(replies, unfit.role), unfit.error);
  }
  const [first] = problems.size === 0 ? failures.values() : [];
  findings.notes.add(`No schedule got the work done.${first ? ` One ended with: ${first.error.message}` : ''}`);
}

/** Notes what makes a clean report say less than it seems to. */
function noteUntested({ notes, returnedTrue, returnedNothing }: Findings): void {
  // One that is made of assertions never returns a value, so this one is more likely to have read a missing field.
  for (const name of returnedNothing)
    if (returnedTrue.has(name)) notes.add(`The invariant "${name}" sometimes returned undefined, which passes.`);
}

/** Notes the options that were given for nothing, and the events that were missing. Returns the types of those. */
function noteUnused({ notes, usedOptions, wanted, heard }: Findings, settings: Settings): string[] {
  const given = (['replies', 'results', 'answers'] as const).flatMap((option) =>
    Object.keys(settings[option]).map((name) => `${option}.${name}`),
  );
  for (const name of given) if (!usedOptions.has(name)) notes.add(`\`${name}\` was never used.`);
  const unsent = [...wanted].filter((type) => !heard.has(type) && !type.endsWith('*'));
  if (unsent.length > 0)
    notes.add(`No schedule sent ${unsent.join(' or ')}. List what a caller sends under \`events\`.`);
  return unsent;
}
