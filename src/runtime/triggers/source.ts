import { RolechartError, UsageError } from '../api/errors.ts';
import type { Trigger, TriggerBuffer } from '../api/triggers.ts';
import { Queue } from '../base/queue.ts';
import { isObservable, type Observable, Subscription, takeWhile } from '../base/rxjs.ts';

export interface OpenTrigger<Item> {
  next(): Promise<IteratorResult<Item, unknown>>;
  release(): Promise<unknown>;
}

export type DropReason = 'overflow' | 'ended';

const isSource = (value: unknown): boolean => isObservable(value) || Symbol.asyncIterator in Object(value);

export function checkTrigger(trigger: unknown): void {
  if (typeof trigger === 'function' || isSource(trigger)) return;
  const kinds = 'an Observable, an async iterable, or a function that returns one';
  throw new UsageError('invalid_argument', `A trigger is ${kinds}. For a list, use from() of RxJS.`);
}

/** Never throws: a trigger that cannot be opened fails at its first `next`. */
export function openTrigger<Item>(
  trigger: Trigger<Item>,
  buffer: TriggerBuffer,
  onDrop: (item: Item, reason: DropReason) => void,
): OpenTrigger<Item> {
  const controller = new AbortController();
  let open: OpenTrigger<Item>;
  try {
    const source = typeof trigger === 'function' ? trigger({ signal: controller.signal }) : trigger;
    if (!isSource(source))
      throw new UsageError('invalid_argument', 'A trigger function must return an Observable or an async iterable.');
    open = isObservable(source) ? buffered(source, buffer, onDrop) : pulled(source);
  } catch (error) {
    open = { next: () => Promise.reject(error), release: async () => {} };
  }
  return {
    next: async () => open.next(),
    async release() {
      controller.abort();
      return open.release();
    },
  };
}

/** Not through `from()` of RxJS, which would drain it with no regard for how fast the role works. */
function pulled<Item>(source: AsyncIterable<Item>): OpenTrigger<Item> {
  const iterator = source[Symbol.asyncIterator]();
  return {
    next: () => iterator.next(),
    async release() {
      // An iterator's `return` waits behind a pending `next`, which on a quiet stream never ends.
      if (source instanceof process.getBuiltinModule('node:stream').Readable) source.destroy();
      return iterator.return?.();
    },
  };
}

function buffered<Item>(
  source: Observable<Item>,
  { limit, overflow }: TriggerBuffer,
  onDrop: (item: Item, reason: DropReason) => void,
): OpenTrigger<Item> {
  const items = new Queue<Item>();
  const listening = new Subscription();
  /** Comes after the items that arrived before it. */
  let end: { error: unknown } | 'done' | undefined;
  let wake: (() => void) | undefined;
  let waiting = true;

  const finish = (how: NonNullable<typeof end>): void => {
    end ??= how;
    wake?.();
  };
  const take = (item: Item): void => {
    // The item that is about to be pulled takes no place in the buffer.
    if (items.size < limit + Number(waiting)) items.push(item);
    else if (overflow === 'drop-oldest') {
      items.push(item);
      onDrop(items.shift() as Item, 'overflow');
    } else onDrop(item, 'overflow');
    wake?.();
  };
  const takeOrFail = (item: Item): void => {
    const overflows = items.size >= limit + Number(waiting);
    take(item);
    if (!overflows) return;
    finish({
      error: new RolechartError('mailbox_full', `The trigger is too fast: its buffer of ${limit} items is full.`),
    });
    listening.unsubscribe();
  };
  // A source that emits at once can be stopped only from within.
  listening.add(
    source.pipe(takeWhile(() => !listening.closed)).subscribe({
      next: overflow === 'fail' ? takeOrFail : take,
      error: (error) => finish({ error }),
      complete: () => finish('done'),
    }),
  );

  return {
    async next() {
      waiting = true;
      if (items.size === 0 && !end) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      waiting = false;
      if (items.size > 0) return { done: false, value: items.shift() as Item };
      if (typeof end === 'object') throw end.error;
      return { done: true, value: undefined };
    },
    async release() {
      while (items.size > 0) onDrop(items.shift() as Item, 'ended');
      listening.unsubscribe();
    },
  };
}
