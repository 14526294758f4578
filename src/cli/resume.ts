import { setTimeout } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Json } from '../../machines/message.ts';
import { CancelledError, UsageError } from '../runtime/api/errors.ts';
import type { Conversation, Definition, Run, RunRecord } from '../runtime/api/runs.ts';
import type { Store } from '../runtime/store/store.ts';
import type { System } from '../runtime/system.ts';
import { describeWaits, statusOf, withAdvice } from './advice.ts';
import { drive } from './drive.ts';
import { wrongUsage } from './exit.ts';
import type { RunFlags } from './flags.ts';
import { loadModule } from './load-module.ts';
import type { Narrator } from './progress.ts';
import { type Attendance, isAtTerminal } from './questions.ts';
import { type Prepared, prepare } from './recipe.ts';
import { timeOf } from './run-text.ts';
import { flagsFor, recipeOf } from './saved.ts';
import { commandFor } from './store.ts';
import { budgetOf, systemOf } from './system.ts';
import { print, printJson, safeText } from './terminal.ts';

export type GoOnFlags = RunFlags & { module?: string; acceptFailing?: boolean; force?: boolean };

const POLL_MS = 100;
export const AT_REST = Symbol('at rest');

const interrupted = (): Promise<never> => Promise.reject(new CancelledError('interrupted', 'Interrupted.'));

const replies: Narrator = (event) =>
  event.type === 'turn.ended' && 'reply' in event ? event.reply.content : undefined;

const plainly: Pick<Prepared, 'narrate' | 'report' | 'model' | 'remains' | 'ask' | 'describeWait'> = {
  narrate: replies,
  report: (output) => ({
    json: { output },
    text: safeText(typeof output === 'string' ? output : (JSON.stringify(output, null, 2) ?? 'Done.')),
  }),
};

async function codeOf(record: RunRecord, { module, acceptFailing }: GoOnFlags): Promise<[Definition, typeof plainly]> {
  const { id, kind, name } = record;
  const recipe = recipeOf(record);
  if (module === undefined) {
    if (!recipe) throw wrongUsage(`A program started ${id}. Give --module a file that exports the ${kind} ${name}.`);
    const prepared = await prepare(
      recipe.name === 'software' && acceptFailing
        ? { ...recipe, options: { ...recipe.options, acceptFailing } }
        : recipe,
    );
    return [prepared.workflow, prepared];
  }
  const { roles, workflows, model } = await loadModule(module);
  const definition = (kind === 'role' ? roles : workflows).find((exported) => exported.name === name);
  if (!definition) throw new UsageError('not_found', `${module} exports no ${kind} named ${name}.`);
  return [definition, { ...plainly, model }];
}

/** Resolves once the run is suspended and needs a person. A run that only sleeps is waited for. */
export async function atRest(system: System, handle: Run | Conversation, signal: AbortSignal): Promise<typeof AT_REST> {
  for (;;) {
    const record = await system.get(handle.id);
    if (record?.status === 'active' && record.dueAt === undefined) return AT_REST;
    if (record && statusOf(record) === 'sleeping' && (await handle.waiting()).length > 0) return AT_REST;
    await setTimeout(POLL_MS, undefined, { signal });
  }
}

/** Drives a stored run in this process, and shows it, until it ends or waits for a person. */
export async function goOn(
  store: Store,
  record: RunRecord,
  command: Command,
  answer?: { waitId: string; value: Json },
): Promise<void> {
  const { id } = record;
  const flags = flagsFor<GoOnFlags>(record, command);
  const [definition, shown] = await codeOf(record, flags);
  const system = await systemOf(flags, { store, model: shown.model });
  if (!answer && statusOf(record) === 'sleeping')
    process.stderr.write(`It sleeps until ${timeOf(record.dueAt ?? 0)}.\n`);
  const polling = new AbortController();
  const ask = isAtTerminal(flags) ? shown.ask : undefined;
  let handle!: Run | Conversation;

  const outcome = async (): Promise<unknown> => {
    await handle.ready;
    if (answer) await handle.answer(answer.waitId, answer.value);
    // A conversation has no result, and its events end when the system stops.
    const ended =
      'result' in handle
        ? handle.result
        : handle
            .events()
            .forEach(() => {})
            .then(interrupted);
    if (ask) return ended;
    return Promise.race([ended, atRest(system, handle, polling.signal)]).finally(() => polling.abort());
  };
  const begin = (): Pick<Run, 'events' | 'result' | 'usage'> & { attendance?: Attendance } => {
    const { force } = flags;
    if (definition.kind === 'workflow') handle = system.resume(definition, id, { budget: budgetOf(flags), force });
    else handle = force ? system.resume(definition, id, { force }) : system.open(definition, id);
    const attendance = ask && { run: handle, ask, answered: answer?.waitId };
    return { events: () => handle.events(), usage: () => handle.usage(), result: outcome(), attendance };
  };
  const { output, usage } = await drive(system, begin, flags, shown.narrate).catch((error) =>
    withAdvice(error, { store, id, flags, remains: shown.remains?.(record.input) }),
  );
  if (output !== AT_REST && definition.kind === 'workflow') {
    const { json, text } = shown.report(output, record.input, commandFor('undo', id, flags));
    return flags.json ? printJson({ id, ...json, usage }) : print(text);
  }
  const waits = await handle.waiting();
  if (flags.json) printJson({ id, waits, usage });
  else
    print(describeWaits(id, waits, flags, shown.describeWait).join('\n') || `${id} is idle until it gets a message.`);
}
