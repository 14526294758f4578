import { isDeepStrictEqual } from 'node:util';
import type { EventObject } from 'xstate';
import type { Budget } from '../api/budget.ts';
import { type RolechartError, RunError, reviveError, typedError, UsageError } from '../api/errors.ts';
import type { RunOutcome } from '../api/events.ts';
import type {
  AnyWorkflow,
  ForkOptions,
  NewRun,
  OpenOptions,
  ResumeOptions,
  Run,
  RunRecord,
  StartOptions,
} from '../api/runs.ts';
import { calledOff, markHandled, onAbort } from '../base/async.ts';
import { checkBudget, requirePrice } from '../base/budget.ts';
import { withStorableFiles } from '../base/files.ts';
import { toJson } from '../base/json.ts';
import { lastValueFrom } from '../base/rxjs.ts';
import { parse } from '../base/validate.ts';
import { ReplayState } from '../journal/replay-state.ts';
import { isStranded } from '../replay/claims.ts';
import { isMadeByXState } from '../xstate/events.ts';
import type { Closing } from './active-run.ts';
import { fork } from './fork.ts';
import { StoredHandle } from './handle.ts';
import { checkMeta, checkRef, matching } from './ref.ts';
import type { RunRegistry } from './registry.ts';
import { reopen } from './resume.ts';

type Start = StartOptions & OpenOptions & { readonly input: unknown };

/** How a handle comes by its run. With an `input`, even one that is undefined, it makes it if the store has none. */
type Opening = OpenOptions | Start | (ResumeOptions & { resume: true }) | (ForkOptions & { forkOf: string });

/** What `start` returns, and `open` for a workflow. */
export class RunHandle extends StoredHandle implements Run<unknown, EventObject> {
  readonly #ready: Promise<void>;
  #released: Promise<Closing> | undefined;
  #result: Promise<unknown> | undefined;

  constructor(runs: RunRegistry, workflow: AnyWorkflow, id: string, options: Opening) {
    super(runs, { id, definition: workflow, owner: options.owner });
    const start = 'input' in options ? options : undefined;
    let find: () => Promise<RunRecord>;
    try {
      runs.env.refuseIfStopping();
      checkRef(this.ref);
      find = this.#finder(workflow, options);
    } catch (error) {
      find = () => Promise.reject(typedError(error, `The workflow ${workflow.name}`));
    }
    this.#ready = runs.withRunLock(id, async () => {
      const { dueAt, status } = await find();
      if (status === 'active') await runs.wake(this.ref, dueAt);
      this.#released = runs.released(id);
    });
    this.#ready.catch((error) => runs.env.warn('The run could not be resumed.', error, { runId: id }));
    if (start?.signal) {
      const forget = onAbort(start.signal, () => this.cancelBySignal({ type: 'cancel' }));
      this.result.then(forget, forget);
    }
  }

  get ready(): Promise<void> {
    return this.#ready;
  }

  /** Made on demand: following a run that nobody awaits would keep it in memory while it is suspended. */
  get result(): Promise<unknown> {
    this.#result ??= markHandled(this.#follow().catch((error) => this.#reject(error)));
    return this.#result;
  }

  async send(event: EventObject): Promise<void> {
    if (typeof event?.type !== 'string' || event.type === '*' || isMadeByXState(event.type)) {
      throw new UsageError('invalid_argument', "An event is an object with a `type` that is not one of XState's own.");
    }
    const sent = this.runs.durable ? (toJson(event, 'In a stored run, an event') as unknown as EventObject) : event;
    await this.command({ type: 'send', event: sent });
  }

  async cancel(): Promise<void> {
    await this.command({ type: 'cancel' });
  }

  protected opened(): Promise<void> {
    return this.stored();
  }

  /** Checks and copies the options at once, and returns the part that needs the store. */
  #finder(workflow: AnyWorkflow, options: Opening): () => Promise<RunRecord> {
    const { runs, ref } = this;
    if ('forkOf' in options) return () => fork(runs, ref, options.forkOf, options);
    if ('input' in options) return this.#create.bind(this, this.#describe(workflow, options));
    if (!('resume' in options)) return () => runs.record(ref);
    const budget = this.#checkBudget(workflow, options.budget);
    return async () => {
      if (runs.durable) await reopen(runs, ref, budget, options.force);
      return runs.record(ref);
    };
  }

  #checkBudget(workflow: AnyWorkflow, given: Budget | undefined): Budget {
    const { env } = this.runs;
    const budget = checkBudget(given);
    for (const model of workflow.roles.flatMap((role) => role.model ?? env.model ?? [])) {
      requirePrice({ ...env.budget, ...workflow.budget, ...budget }, model);
    }
    return budget;
  }

  #describe(workflow: AnyWorkflow, { input, signal, ...options }: Start): NewRun {
    const { env, durable } = this.runs;
    if (signal?.aborted) throw calledOff(signal);
    parse(workflow.input, input, `The input of ${workflow.name}`, 'invalid_input');
    return {
      id: this.id,
      kind: 'workflow',
      name: workflow.name,
      ...((workflow.version ?? 1) > 1 && { version: workflow.version }),
      createdAt: env.clock.now(),
      input: durable ? toJson(withStorableFiles(input), 'In a stored run, the input') : input,
      context: toJson(options.context, 'The context'),
      budget: this.#checkBudget(workflow, options.budget),
      owner: options.owner,
      meta: checkMeta(options.meta),
    };
  }

  async #create(wanted: NewRun): Promise<RunRecord> {
    const record = matching(this.ref, await this.runs.store.create(wanted));
    if (isDeepStrictEqual(record.input, wanted.input)) return record;
    throw new UsageError('conflict', `The run "${this.id}" was started with another input. Use a new id for new work.`);
  }

  async #follow(): Promise<unknown> {
    const { runs, ref } = this;
    const closing: Closing | undefined = await this.#ready.then(
      () => this.#released,
      (fault) => ({ fault }),
    );
    // It may have been cancelled since it stopped.
    const isOver =
      isStranded(closing?.fault) && (await runs.withRunLock(ref.id, () => runs.record(ref))).status !== 'active';
    if (closing?.fault && closing.fault.code !== 'lease_lost' && !isOver) throw closing.fault;
    if (closing?.result && 'error' in closing.result) throw closing.result.error;
    if (closing?.result && 'value' in closing.result) return closing.result.value;
    const { status, cursor } = await runs.withRunLock(ref.id, () => runs.record(ref));
    const ended = await (status === 'active'
      ? lastValueFrom(runs.feed.follow(ref.id, cursor))
      : runs.withRunLock(ref.id, async () => (await runs.store.read(ref.id, cursor - 1, 1))[0]));
    const outcome = ended as RunOutcome;
    if (outcome.status === 'done') return outcome.output;
    throw reviveError(outcome.error);
  }

  async #reject(error: RolechartError): Promise<never> {
    if (error instanceof RunError) throw error;
    // A run that could not be opened may be somebody else's, so it shows nothing.
    const past = await this.stored()
      .then(() => this.past())
      .catch(() => new ReplayState([]));
    throw new RunError(
      typedError(error, 'The run'),
      past.usage,
      past.lines.map(({ message }) => message),
    );
  }
}
