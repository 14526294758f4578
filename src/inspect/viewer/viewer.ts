import { auditTime, merge, type Observable, Subject, tap } from 'rxjs';
import type { AnyStateMachine, StateValue } from 'xstate';
import { recordError, UsageError } from '../../runtime/api/errors.ts';
import type { EventOf, SystemEvent } from '../../runtime/api/events.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { Definition } from '../../runtime/api/runs.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import type { Chart } from '../../runtime/core/session.ts';
import { followRun } from '../../runtime/runs/follow.ts';
import { matching } from '../../runtime/runs/ref.ts';
import type { Store } from '../../runtime/store/store.ts';
import { RoleSystem, type System } from '../../runtime/system.ts';
import type { Drawable } from '../charts/draw.ts';
import { type LocalPage, type PageOptions, servePage } from '../loopback.ts';
import { EventBuffer } from './event-buffer.ts';
import { chartFinder, Pictures } from './pictures.ts';

export interface ViewRunOptions extends PageOptions {
  /** The workflow or role that was run. A store holds no charts, so without it states are shown only by name. */
  readonly definition?: Role | Drawable;
}

interface Source {
  readonly events$: Observable<SystemEvent>;
  chartOf(event: EventOf<'state'>): AnyStateMachine | undefined;
  /** Only a live system has it. */
  interrupt?(replyId: string): void;
  /** All events so far have been dealt with. */
  caughtUp?(): void;
}

const LIMITS = { events: 100_000, characters: 100_000_000 };
const BATCH_MS = 50;

async function show(source: Source, { port }: PageOptions, onClose?: () => void): Promise<LocalPage> {
  const [buffer, pictures] = [new EventBuffer(LIMITS), new Pictures()];
  const { page, broadcast } = await servePage({
    port,
    folder: new URL('page/', import.meta.url),
    made: (name) => pictures.svg(name),
    greeting: () => [JSON.stringify({ live: source.interrupt !== undefined }), buffer.whole()],
    onMessage: source.interrupt,
  });
  const flush = (): void => {
    broadcast(buffer.news());
    source.caughtUp?.();
  };
  const subscription = source.events$
    .pipe(
      tap((event) =>
        buffer.add(
          event.type === 'state' ? { ...event, ...pictures.light(source.chartOf(event), event.state) } : event,
        ),
      ),
      auditTime(BATCH_MS),
    )
    .subscribe({
      next: flush,
      error(error) {
        buffer.add({ type: 'warning', text: 'No more events can be read.', error: recordError(error), at: Date.now() });
        flush();
      },
    });
  const close = (): Promise<void> => {
    subscription.unsubscribe();
    onClose?.();
    flush();
    return page.close();
  };
  return { url: page.url, close, [Symbol.asyncDispose]: close };
}

/** Serves a page that shows all that the system does from now on. It stays open when the system stops. */
export async function startViewer(system: System, options: PageOptions = {}): Promise<LocalPage> {
  if (!(system instanceof RoleSystem)) {
    throw new UsageError('invalid_argument', 'startViewer() takes a system, as createSystem() makes.');
  }
  const { clock } = system.env;
  const { chartWatchers } = system.controls;
  const machines = new Map<string, AnyStateMachine>();
  const instances = new Set<RoleInstance>();
  const resumed = new Subject<SystemEvent>();
  const watch = ({ actor, host: { instance, origin }, path }: Chart, resumedIn?: StateValue): void => {
    machines.set(`${origin.runId}/${path}`, (actor as unknown as { logic: AnyStateMachine }).logic);
    if (instance) instances.add(instance);
    if (resumedIn === undefined) return;
    const event = { type: 'state', chart: path, trigger: 'resumed', state: resumedIn, ...origin } as const;
    // After the events that came before it, which listeners also get in a microtask.
    queueMicrotask(() => resumed.next({ ...event, at: clock.now() }));
  };
  const source: Source = {
    events$: merge(system.events$, resumed),
    chartOf: ({ runId, chart }) => machines.get(`${runId}/${chart}`),
    interrupt(replyId) {
      for (const { turn } of [...instances])
        if (turn?.replyId === replyId) turn.interrupt('Interrupted in the viewer.');
    },
    caughtUp() {
      machines.clear();
      for (const instance of instances) if (instance.stopped) instances.delete(instance);
    },
  };
  const page = await show(source, options, () => chartWatchers.delete(watch));
  chartWatchers.add(watch);
  return page;
}

/** Serves a page that steps through a stored run or conversation, and follows it if it goes on. It only reads. */
export async function viewRun(store: Store, runId: string, options: ViewRunOptions = {}): Promise<LocalPage> {
  const { definition } = options;
  const record = await store.get(runId);
  if (definition) matching({ id: runId, definition: definition as Definition }, record);
  else if (!record) throw new UsageError('not_found', `There is no run with the id "${runId}".`);
  const events$ = followRun(store, runId);
  return show({ events$, chartOf: definition ? chartFinder(definition) : () => undefined }, options);
}
