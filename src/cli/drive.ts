import { CancelledError, RunError } from '../runtime/api/errors.ts';
import type { SystemEvent } from '../runtime/api/events.ts';
import type { Usage } from '../runtime/api/model.ts';
import type { Run } from '../runtime/api/runs.ts';
import type { System } from '../runtime/system.ts';
import { openDisplay } from './display.ts';
import type { OutputFlags } from './flags.ts';
import { type Narrator, Progress } from './progress.ts';
import { type Attendance, attend } from './questions.ts';
import { onInterrupt } from './signals.ts';

export interface Finished<Output> {
  readonly output: Output;
  readonly usage: Usage;
}

/**
 * Shows the run that `begin` starts or opens until it ends, and then stops the system. Ctrl-C stops the system too,
 * which cancels the run or, with a store, suspends it; this then rejects with the code `interrupted`.
 */
export async function drive<Output>(
  system: System,
  begin: () => Pick<Run<Output>, 'events' | 'result' | 'usage'> & { attendance?: Attendance },
  flags: OutputFlags,
  narrate?: Narrator,
): Promise<Finished<Output>> {
  const progress = new Progress(Date.now(), narrate);
  const display = openDisplay(progress, flags);
  let interrupted = false;
  const ended = new AbortController();
  const interrupt = (): void => {
    interrupted = true;
    void system.stop();
  };
  const stopListening = onInterrupt(interrupt);
  try {
    const warned = new Set<string>();
    system.events$.subscribe((event) => {
      if (event.type !== 'warning' || event.error.code !== 'model' || warned.has(event.text)) return;
      warned.add(event.text);
      display.show(event);
    });
    const run = begin();
    const ask = run.attendance && attend(run.attendance, display, flags, ended.signal);
    const next = (event: SystemEvent): void => {
      // With no answer, as after Ctrl-D, the run stays in the store with its question.
      if (ask && (event.type === 'wait.opened' || event.type === 'wait.closed')) ask(event).catch(interrupt);
      if (!ask || event.type !== 'wait.opened') display.show(event);
    };
    // `result` rejects with the same error.
    run.events().subscribe({ next, error: () => {} });
    return { output: await run.result, usage: await run.usage() };
  } catch (error) {
    if (!interrupted || !(error instanceof RunError)) throw error;
    throw new RunError(new CancelledError('interrupted', 'Interrupted.'), error.usage, error.messages);
  } finally {
    ended.abort();
    await system.stop();
    display.close();
    stopListening();
  }
}
