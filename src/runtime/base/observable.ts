import { EventEmitter, on } from 'node:events';
import { Queue } from './queue.ts';
import { Observable, type Observer, type Operator, Subject, Subscriber, type Subscription } from './rxjs.ts';

export type OnFault = (error: unknown) => void;

/** Sends whatever the observer throws or rejects with, and any error that it has no handler for, to `onFault`. */
export function guardObserver<Value>(observer: Partial<Observer<Value>>, onFault: OnFault): Observer<Value> {
  const guard =
    <Argument>(handler: ((argument: Argument) => unknown) | undefined) =>
    (argument: Argument): void => {
      try {
        const result = handler?.call(observer, argument);
        if (result instanceof Promise) result.catch(onFault);
      } catch (error) {
        onFault(error);
      }
    };
  return {
    next: guard(observer.next),
    error: guard(observer.error ?? onFault),
    complete: guard<void>(observer.complete),
  };
}

/** RxJS rethrows a subscriber's fault from a timer, which ends the process. This one reports it, through any `pipe`. */
export class GuardedObservable<Value> extends Observable<Value> {
  readonly #onFault: OnFault;

  constructor(onFault: OnFault, subscribe?: ConstructorParameters<typeof Observable<Value>>[0]) {
    super(subscribe);
    this.#onFault = onFault;
  }

  override lift<Result>(operator?: Operator<Value, Result>): Observable<Result> {
    return Object.assign(new GuardedObservable<Result>(this.#onFault), { source: this, operator });
  }

  override subscribe(
    next?: Partial<Observer<Value>> | ((value: Value) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    if (next instanceof Subscriber) return super.subscribe(next);
    const observer =
      next && typeof next === 'object'
        ? next
        : { next: next ?? undefined, error: error ?? undefined, complete: complete ?? undefined };
    return super.subscribe(guardObserver(observer, this.#onFault));
  }

  /** Values wait for a slow loop, and an error comes after them. Leaving the loop unsubscribes. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Value> {
    const emitter = new EventEmitter();
    const values = on(emitter, 'value', { close: ['end'] });
    const subscription = this.subscribe({
      next: (value) => emitter.emit('value', value),
      error: (error) => emitter.emit('error', error),
      complete: () => emitter.emit('end'),
    });
    try {
      for await (const [value] of values) yield value;
    } finally {
      subscription.unsubscribe();
    }
  }
}

/** Hands values to listeners in order, just after the runtime's own step, so that a listener may call back into it. */
export class Broadcaster<Value> {
  readonly #subject = new Subject<Value>();
  readonly #notices = new Queue<() => void>();
  readonly values$: Observable<Value>;
  #scheduled = false;

  constructor(onFault: OnFault) {
    this.values$ = new GuardedObservable<Value>(onFault, (subscriber) => this.#subject.subscribe(subscriber));
  }

  get observed(): boolean {
    return this.#subject.observed;
  }

  next(value: Value): void {
    if (this.observed) this.#notify(() => this.#subject.next(value));
  }

  error(error: unknown): void {
    this.#notify(() => this.#subject.error(error));
  }

  complete(): void {
    this.#notify(() => this.#subject.complete());
  }

  #notify(notice: () => void): void {
    this.#notices.push(notice);
    if (this.#scheduled) return;
    this.#scheduled = true;
    Promise.resolve().then(() => {
      for (let next = this.#notices.shift(); next; next = this.#notices.shift()) next();
      this.#scheduled = false;
    });
  }
}
