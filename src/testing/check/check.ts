import type { EventObject } from 'xstate';
import { UsageError } from '../../runtime/api/errors.ts';
import type { AnyWorkflow, Workflow } from '../../runtime/api/runs.ts';
import { bounded } from '../../runtime/xstate/internals.ts';
import { listedFor, madeUpInput, refuseUnfit } from '../replies.ts';
import { MAX_EVENTLESS } from '../stage.ts';
import { brief } from '../text.ts';
import type { Findings } from './findings.ts';
import { type CheckOptions, type Report, type Settings, settingsOf } from './options.ts';
import { problemOf, type Witness } from './problems.ts';
import { Search } from './search.ts';
import { unwoken } from './unwoken.ts';

/**
 * Explores a team or a workflow on the real runtime: every reply of every model, every order in which effects can end,
 * and faults at every point. No model is called, but steps and tools really run, unless `results` stands in for them.
 */
export async function check<Input, Output, Event extends EventObject>(
  workflow: Workflow<Input, Output, Event>,
  options: CheckOptions<NoInfer<Input>, NoInfer<Output>, NoInfer<Event>> = {},
): Promise<Report> {
  if (workflow?.kind !== 'workflow') {
    throw new UsageError(
      'invalid_argument',
      'check() takes a workflow, as workflow() or team() makes. Put a role in a team.',
    );
  }
  const settings = settingsOf(options);
  const checked = { ...workflow, machine: bounded(workflow.machine, MAX_EVENTLESS) } as AnyWorkflow;
  const inputs = settings.inputs ?? ['input' in options ? options.input : madeUpInput(checked)];
  const subject = { workflow: checked, inputs, settings };
  const search = new Search(subject);
  const { gaps, notes } = search.findings;
  if (!settings.inputs && !('input' in options)) notes.add(`The input ${brief(inputs[0])} was made up.`);
  await search.run();

  const exhaustive = gaps.size === 0;
  const found = [...search.problems.values()];
  if (!search.endings.done) noteNeverDone(search, settings);
  const unsent = noteUnused(search.findings, settings);
  const asleep = search.first || found.length > 0 ? unwoken(checked, settings, search.findings) : [];
  // What comes after a crash, or after an event that was never sent, has not been seen.
  const sawAll = exhaustive && search.first && unsent.length === 0 && found.every(({ kind }) => kind !== 'crash');
  const absent = sawAll ? asleep : [];
  if (!sawAll) for (const { identity } of asleep) notes.add(`No schedule that was run woke ${identity}.`);
  return {
    exhaustive,
    gaps: [...gaps],
    schedules: search.schedules,
    endings: search.endings,
    notes: [...notes],
    problems: [
      ...found.map((one) => problemOf(subject, one, one)),
      // No schedule shows what is absent, so any will do as its trace.
      ...absent.map((finding) => problemOf(subject, finding, search.first as Witness)),
    ],
  };
}

function noteNeverDone({ failures, problems, findings }: Search, { replies }: Settings): void {
  const unfit = failures.get('invalid_output');
  if (unfit?.role && failures.size === 1 && problems.size === 0 && findings.gaps.size === 0) {
    refuseUnfit(unfit.role, listedFor(replies, unfit.role), unfit.error);
  }
  const [first] = problems.size === 0 ? failures.values() : [];
  findings.notes.add(`No schedule got the work done.${first ? ` One ended with: ${first.error.message}` : ''}`);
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
