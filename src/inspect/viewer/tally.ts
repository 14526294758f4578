import type { ErrorRecord } from '../../runtime/api/errors.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import { shorten } from '../charts/text.ts';
import type { RunQuery, RunSummary, Status } from './protocol.ts';

export const BRIEF = 200;

export interface Problem {
  readonly error: ErrorRecord;
  /** It is the last one again, on its way up from an effect to a turn or to the run. */
  readonly repeats: boolean;
}

/** Work that was called off or refused has not gone wrong. */
export const outcomeOf = ({ name, code }: ErrorRecord): 'cancelled' | 'refused' | 'failed' =>
  name === 'CancelledError' ? 'cancelled' : code === 'refused' ? 'refused' : 'failed';

function errorIn(event: SystemEvent): ErrorRecord | undefined {
  if (event.type === 'warning' || event.type === 'model.retry' || event.type === 'action.ended') return undefined;
  const error = 'error' in event ? event.error : undefined;
  if ('status' in event) return event.status === 'failed' ? error : undefined;
  return error && outcomeOf(error) === 'failed' ? error : undefined;
}

/** What a run's events so far come to. The list and the page both count with it, so that they agree. */
export class Tally {
  name = 'Spawned roles';
  kind: 'workflow' | 'role' | undefined;
  turns = 0;
  tokens = 0;
  usd = 0;
  errors = 0;
  #updatedAt = 0;
  #input: string | undefined;
  #ending: Status | undefined;
  /** Of a conversation with nothing to do. */
  #rest: Status = 'idle';
  #isSuspended = false;
  #last: { readonly message: string; readonly key?: string; isPast?: true } | undefined;
  readonly #openTurns = new Set<string | undefined>();
  /** The turn of each. */
  readonly #openWaits = new Map<string, string | undefined>();

  get status(): Status {
    if (this.#ending) return this.#ending;
    if (this.#openWaits.size > 0) return 'waiting';
    if (this.kind !== 'workflow' && this.#openTurns.size === 0) return this.#rest;
    return this.#isSuspended ? 'suspended' : 'running';
  }

  summary(id: string): RunSummary {
    const { name, status, turns, tokens, usd, errors } = this;
    const texts = { input: this.#input, error: this.#last && shorten(this.#last.message, BRIEF) };
    return { id, name, status, updatedAt: this.#updatedAt, turns, tokens, usd, errors, ...texts };
  }

  add(event: SystemEvent): Problem | undefined {
    this.#updatedAt = event.at;
    if (event.cursor) this.#isSuspended = false;
    switch (event.type) {
      case 'run.started':
      case 'run.resumed':
        [this.name, this.kind, this.#ending, this.#isSuspended] = [event.name, event.kind, undefined, false];
        break;
      case 'run.suspended':
        this.#isSuspended = true;
        break;
      case 'run.ended':
        this.#ending = event.status;
        this.#openWaits.clear();
        break;
      case 'turn.queued':
        this.#input ??= shorten(event.message.content, BRIEF);
        this.#openTurns.add(event.replyId);
        break;
      case 'turn.started':
        this.turns++;
        if (this.#last) this.#last.isPast = true;
        break;
      case 'turn.ended':
        this.#openTurns.delete(event.replyId);
        for (const [id, replyId] of this.#openWaits) if (replyId === event.replyId) this.#openWaits.delete(id);
        this.#rest = event.status === 'failed' || event.status === 'cancelled' ? event.status : 'idle';
        break;
      case 'wait.opened':
        this.#openWaits.set(event.wait.id, event.wait.replyId);
        break;
      case 'wait.closed':
        this.#openWaits.delete(event.waitId);
        break;
      case 'model.ended':
        this.tokens += event.usage.inputTokens + event.usage.outputTokens;
        this.usd += event.usage.usd;
        break;
    }
    const error = errorIn(event);
    return error && this.#count(error, event);
  }

  #count(error: ErrorRecord, event: SystemEvent): Problem {
    const last = this.#last;
    const key = 'key' in event ? event.key : undefined;
    // Two calls that fail alike are two errors, unless one was made inside the other.
    const isAbove = key === undefined || (last?.key?.startsWith(`${key}/`) ?? event.type !== 'model.ended');
    const isRecent = !last?.isPast || event.type === 'run.ended' || event.type === 'role.stopped';
    const repeats = last !== undefined && isAbove && isRecent && error.message.includes(last.message);
    if (!repeats) this.errors++;
    this.#last = { message: error.message, key };
    return { error, repeats };
  }
}

export const mentions = (run: Pick<RunSummary, 'id' | 'name' | 'owner' | 'input'>, search: string): boolean =>
  [run.id, run.name, run.owner, run.input].some((text) => text?.toLowerCase().includes(search.trim().toLowerCase()));

export const passes = ({ status, errors }: RunSummary, filter: RunQuery['filter']): boolean =>
  filter === 'all' ||
  (filter === 'errors' ? errors > 0 : status === filter || (filter === 'failed' && status === 'killed'));
