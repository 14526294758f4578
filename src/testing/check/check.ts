import type { EventObject } from 'xstate';
import type { AnyWorkflow, Workflow } from '../../runtime/contracts.ts';
import { UsageError } from '../../runtime/errors.ts';
import { bounded } from '../../runtime/xstate.ts';
import { madeUpInput } from '../replies.ts';
import { MAX_EVENTLESS } from '../stage.ts';
import { brief } from '../text.ts';
import { type CheckOptions, type Report, settingsOf } from './options.ts';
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
  const { gaps, notes, usedOptions } = search.findings;
  if (!settings.inputs && !('input' in options)) notes.add(`The input ${brief(inputs[0])} was made up.`);
  await search.run();

  const exhaustive = gaps.size === 0;
  const asleep = search.first || search.problems.size > 0 ? unwoken(checked, settings, search.findings) : [];
  const absent = exhaustive && search.first ? asleep : [];
  if (absent.length === 0) for (const { identity } of asleep) notes.add(`No schedule that was run woke ${identity}.`);
  const given = (['replies', 'results', 'answers'] as const).flatMap((option) =>
    Object.keys(settings[option]).map((name) => `${option}.${name}`),
  );
  for (const name of given) if (!usedOptions.has(name)) notes.add(`\`${name}\` was never used.`);
  return {
    exhaustive,
    gaps: [...gaps],
    schedules: search.schedules,
    endings: search.endings,
    notes: [...notes],
    problems: [
      ...[...search.problems.values()].map((found) => problemOf(subject, found, found)),
      // No schedule shows what is absent, so any will do as its trace.
      ...absent.map((finding) => problemOf(subject, finding, search.first as Witness)),
    ],
  };
}
