import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers';
import type { Budget } from '../api/budget.ts';
import { type Clock, realClock } from '../api/clock.ts';
import { CancelledError, isError, recordError, UsageError } from '../api/errors.ts';
import type { Origin, SystemEvent } from '../api/events.ts';
import type { Hooks, HooksOption } from '../api/hooks.ts';
import type { Model } from '../api/model.ts';
import type { Supervision } from '../api/roles.ts';
import { checkBudget } from '../base/budget.ts';
import { Broadcaster } from '../base/observable.ts';
import { checkKeys } from '../base/validate.ts';
import type { Dispatcher } from '../store/dispatcher.ts';
import type { Store } from '../store/store.ts';
import { checkSupervision, DEFAULT_POLICY, overriding, type Policy } from '../supervisor/policy.ts';
import { type Inspect, Inspection } from '../xstate/inspection.ts';
import { checkHooks, listHooks } from './hooks.ts';
import { type Logger, logEvent } from './log.ts';

export interface SystemOptions {
  /** For every role that has none of its own. */
  readonly model?: Model;
  /** Makes runs and conversations durable. Without it they live in memory, and the last 100 ended runs are kept. */
  readonly store?: Store;
  /** Also stores the prompt of each model call, for the viewer. Default false. */
  readonly keepPrompts?: boolean;
  /** Where runs are driven. By default, in this process. */
  readonly dispatcher?: Dispatcher;
  /** A pino logger. Without it the system is silent. */
  readonly logger?: Logger;
  /** The `inspect` of an inspector from `@statelyai/inspect`. It gets names, ids and states. */
  readonly inspect?: Inspect;
  /** Also shows the inspector the `content` of messages, and each chart's context. Default false. */
  readonly inspectText?: boolean;
  /** For each run, each conversation and each spawned role on its own. */
  readonly budget?: Budget;
  readonly hooks?: HooksOption;
  readonly supervision?: Supervision;
  readonly clock?: Clock;
  /** Makes the ids of runs, messages and turns. With a store they must not repeat across processes. */
  readonly ids?: () => string;
}

export function checkModel(model: Model | undefined, owner: string): void {
  if (model === undefined || typeof model?.call === 'function') return;
  throw new UsageError('invalid_argument', `${owner} has a \`model\` that is not one, as openai('name') makes.`);
}

const OPTIONS = 'model store keepPrompts dispatcher logger inspect inspectText budget hooks supervision clock ids';

function checkSystemOptions(options: SystemOptions): void {
  checkKeys(options, OPTIONS.split(' ') as (keyof SystemOptions)[], 'createSystem()');
  checkModel(options.model, 'The system');
  if (options.store !== undefined && typeof options.store?.append !== 'function')
    throw new UsageError('invalid_argument', "The system has a `store` that is not one, as sqlite('path') makes.");
  checkHooks(options.hooks);
  checkSupervision(options.supervision);
}

const STARTS_BETWEEN_YIELDS = 256;

/** What all the roles and runs of one system share. */
export class Env {
  readonly model: Model | undefined;
  readonly clock: Clock;
  readonly newId: () => string;
  readonly budget: Budget;
  readonly hooks: readonly Hooks[];
  readonly policy: Policy;
  readonly soon: (callback: () => void) => void;
  readonly events: Broadcaster<SystemEvent>;
  readonly inspection: Inspection | undefined;
  /** Callers can start nothing new. Work that was accepted may still drain. */
  stopping = false;
  #starts = 0;
  #yielding: Promise<void> | undefined;
  #eventListenerFailed = false;

  constructor(options: SystemOptions, soon: (callback: () => void) => void = setImmediate) {
    checkSystemOptions(options);
    this.model = options.model;
    this.clock = options.clock ?? realClock;
    this.newId = options.ids ?? (() => randomUUID());
    this.budget = checkBudget(options.budget);
    this.hooks = listHooks(options.hooks);
    this.policy = overriding(DEFAULT_POLICY, options.supervision);
    this.soon = soon;
    this.events = new Broadcaster((error) => {
      // Only once: a listener that throws at every event would throw at the warning too, without end.
      if (!this.#eventListenerFailed) this.listenerFailed(error);
      this.#eventListenerFailed = true;
    });
    const { logger, inspect, inspectText = false } = options;
    this.inspection =
      inspect && new Inspection(inspect, inspectText, (error) => this.warn('The inspector failed.', error));
    if (logger) this.events.values$.subscribe((event) => logEvent(logger, event));
  }

  readonly listenerFailed = (error: unknown): void => this.warn('A listener failed.', error);

  warn(text: string, error: unknown, origin?: Origin): void {
    const stack = isError(error) ? error.stack : undefined;
    this.events.next({ type: 'warning', text, error: recordError(error), stack, ...origin, at: this.clock.now() });
  }

  refuseIfStopping(): void {
    if (this.stopping) throw this.stoppedError();
  }

  stoppedError(): CancelledError {
    return new CancelledError('stopped', 'The system has been stopped.');
  }

  /** Now and then, something to await: promises that resolve at once would starve timers and sockets. */
  yieldToEventLoop(): Promise<void> | undefined {
    if (++this.#starts < STARTS_BETWEEN_YIELDS) return undefined;
    this.#yielding ??= new Promise((resolve) =>
      this.soon(() => {
        this.#starts = 0;
        this.#yielding = undefined;
        resolve();
      }),
    );
    return this.#yielding;
  }
}
