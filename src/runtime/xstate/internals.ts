// Everything that leans on the insides of XState 5 is in this folder, since version 6 changes them.
import type { MachineContext, StateValue } from 'xstate';
import {
  type ActorOptions,
  type AnyActorLogic,
  type AnyActorRef,
  type AnyActorScope,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  type AnyTransitionDefinition,
  createActor,
  type EventObject,
  fromPromise,
  fromTransition,
  type InspectionEvent,
  type Observer,
  StateMachine,
  toObserver,
} from 'xstate';
import { attachment } from '../base/attach.ts';
import { guardObserver } from '../base/observable.ts';
import { eventType, isMadeByXState } from './events.ts';
import { strict } from './strict.ts';

export interface SystemInsides {
  _set(systemId: string, actor: AnyActorRef): void;
  _unregister(actor: AnyActorRef): void;
  _sendInspectionEvent(event: InspectionEvent): void;
  _relay(from: AnyActorRef | undefined, to: AnyActorRef, event: EventObject): void;
}

export type ChartAction = Parameters<AnyActorScope['actionExecutor']>[0];

/** What a chart's logic calls in place of the machine's own methods. */
export interface Interpreter {
  initial(machine: AnyStateMachine, scope: AnyActorScope, input: unknown): AnyMachineSnapshot;
  start(snapshot: AnyMachineSnapshot, scope: AnyActorScope): void;
  transition(
    machine: AnyStateMachine,
    snapshot: AnyMachineSnapshot,
    event: EventObject,
    scope: AnyActorScope,
  ): AnyMachineSnapshot;
}

/** Still the same machine to an inspector. `provide` would drop the wrapping, so this comes after it. */
export function interpreted(
  machine: AnyStateMachine,
  interpreterOf: (self: AnyActorRef) => Interpreter,
): AnyActorLogic {
  const methods: Pick<AnyActorLogic, 'getInitialSnapshot' | 'start' | 'transition'> = {
    getInitialSnapshot: (scope, input) => interpreterOf(scope.self).initial(machine, scope, input),
    start: (snapshot, scope) => interpreterOf(scope.self).start(snapshot, scope),
    transition: (snapshot, event, scope) => interpreterOf(scope.self).transition(machine, snapshot, event, scope),
  };
  return Object.assign(Object.create(machine), methods);
}

export const isMachine = (logic: unknown): logic is AnyStateMachine => logic instanceof StateMachine;

/** `owner` can be read with `ownerOf` while the actor is still being made, and no inspector is shown it. */
export function createChild(
  logic: AnyActorLogic,
  options: ActorOptions<AnyActorLogic> & { owner: object },
  system?: AnyActorRef['system'],
): AnyActorRef {
  const { parent } = options;
  if (!system || !parent) return createActor(logic, options);
  // An actor takes its parent's system, and there is no option for another.
  const { system: own } = parent;
  parent.system = system;
  try {
    return createActor(logic, options);
  } finally {
    parent.system = own;
  }
}

export const ownerOf = (actor: AnyActorRef): unknown => (actor as { options?: { owner?: unknown } }).options?.owner;

export const parentOf = (actor: AnyActorRef): AnyActorRef | undefined => actor._parent;

/** `stop()` refuses any actor that has a parent. */
export const stopActor = (actor: AnyActorRef): void => (actor as unknown as { _stop(): void })._stop();

export const isStopped = (actor: AnyActorRef): boolean =>
  (actor as unknown as { _processingStatus: number })._processingStatus === 2;

export const isRunning = (actor: AnyActorRef): boolean =>
  (actor as unknown as { _processingStatus: number })._processingStatus === 1;

/** Gives it its `systemId`, if it has one, in the system of `member`. */
export function register(actor: AnyActorRef, member: AnyActorRef): void {
  const { systemId } = actor as { systemId?: string };
  if (systemId) (member.system as unknown as SystemInsides)._set(systemId, actor);
}

/** Frees its `systemId`. */
export const unregister = (actor: AnyActorRef): void => (actor.system as unknown as SystemInsides)._unregister(actor);

/** For an actor that is still being made. */
export const setLogic = (actor: AnyActorRef, logic: AnyActorLogic): void => void Object.assign(actor, { logic });

/** Gives an id to an actor that is being made with none. XState's own counts all actors of the process. */
export function nameIfUnnamed(actor: AnyActorRef, name: () => string): void {
  if (actor.id === actor.sessionId) actor.id = scopeOfActor(actor).id = name();
}

/** Keeps the parent's `onSnapshot` from hearing of the start, for an actor that only goes on. */
export function startUnheard(actor: AnyActorRef): void {
  const insides = actor as unknown as { _syncSnapshot?: boolean };
  if (!insides._syncSnapshot) return void actor.start();
  insides._syncSnapshot = false;
  let isFirst = true;
  const next = (snapshot: AnyMachineSnapshot): void => {
    const event = { type: eventType('snapshot', actor.id), snapshot };
    if (!isFirst && snapshot.status === 'active') relay(actor, parentOf(actor) as AnyActorRef, event);
    isFirst = false;
  };
  actor.subscribe({ next, error: () => {} });
  actor.start();
}

/** For an actor that has not started. */
export const setSnapshot = (actor: AnyActorRef, snapshot: AnyMachineSnapshot): void =>
  void Object.assign(actor, { _snapshot: snapshot });

/** Like `getInitialSnapshot`, but it enters these states, and has `context` over the initial one. */
export function enterAt(
  machine: AnyStateMachine,
  scope: AnyActorScope,
  nodes: readonly AnyStateNode[],
  context: MachineContext,
): AnyMachineSnapshot {
  const { config } = machine;
  const initial = config.context;
  const merged = (given: never): MachineContext => ({
    ...(typeof initial === 'function' ? initial(given) : initial),
    ...context,
  });
  const chosen = nodes.flatMap((node) => (node.parent?.type === 'compound' ? { node, parent: node.parent } : []));
  for (const { node, parent } of chosen) {
    Object.defineProperty(parent, 'initial', { value: { ...parent.initial, target: [node] }, configurable: true });
  }
  machine.config = { ...config, context: merged };
  try {
    const snapshot = machine.getInitialSnapshot(scope, undefined);
    // Entry actions have changed it once already.
    return { ...snapshot, context: { ...snapshot.context, ...context } };
  } finally {
    machine.config = config;
    for (const { parent } of chosen) Reflect.deleteProperty(parent, 'initial');
  }
}

/** The states that a value stands for. None if the machine has no such state. */
export function nodesAt(machine: AnyStateMachine, value: StateValue): AnyStateNode[] {
  try {
    return machine.resolveState({ value, context: {} })._nodes;
  } catch {
    return [];
  }
}

/** The source of each child whose id XState made from its place in the chart. */
export function unnamedChildren(snapshot: AnyMachineSnapshot): [id: string, src: string][] {
  return Object.entries<AnyActorRef>(snapshot.children).flatMap(([id, child]) => {
    const src = /^\d+\./.test(id) && makingOf(child).src;
    return typeof src === 'string' && !isMadeByXState(src) ? [[id, src] as [string, string]] : [];
  });
}

/** Unlike `send`, it tells an inspector who the sender is. */
export function relay(from: AnyActorRef | undefined, to: AnyActorRef, event: EventObject): void {
  if (to.getSnapshot().status === 'active') (to.system as unknown as SystemInsides)._relay(from, to, event);
}

export const childrenOf = (snapshot: AnyMachineSnapshot): AnyActorRef[] => Object.values(snapshot.children ?? {});

/** All that a stop does is to stop the children, but XState makes two new snapshots even if there is none. */
export const stopped: Interpreter['transition'] = (machine, snapshot, event, scope) =>
  childrenOf(snapshot).length > 0
    ? machine.transition(snapshot, event, scope)
    : ({ ...snapshot, status: 'stopped' } as AnyMachineSnapshot);

/** A `raise` or a `sendTo` with a delay, which is also what an `after` becomes. */
export interface DelayedEvent {
  readonly id?: string;
  readonly delay: number;
  readonly event: EventObject;
  readonly to?: AnyActorRef;
}

export function delayedEventOf({ type, params }: ChartAction): DelayedEvent | undefined {
  if (type !== 'xstate.raise' && type !== 'xstate.sendTo') return undefined;
  return typeof (params as Partial<DelayedEvent>).delay === 'number' ? (params as DelayedEvent) : undefined;
}

/** A `sendTo` with no delay. Its target is known once the step is over. */
export function sentEventOf({ type, params }: ChartAction): Omit<DelayedEvent, 'delay'> | undefined {
  return type === 'xstate.sendTo' && (params as Partial<DelayedEvent>).delay === undefined
    ? (params as DelayedEvent)
    : undefined;
}

export function cancelledIdOf({ type, params }: ChartAction): string | undefined {
  return type === 'xstate.cancel' ? (params as { sendId: string }).sendId : undefined;
}

const executors = attachment<AnyActorRef, AnyActorScope['actionExecutor']>();
const executeAny = (action: ChartAction): void => executors.get(action.info.self)?.(action);

// Each step wraps the executor to list its actions, which only `getMicrosteps` reads. V8 puts that wrapper in the old
// generation, where it would hold the actor and its whole turn. So all scopes share one executor, and ignore the wrapper.
const SHARED_EXECUTOR = { get: () => executeAny, set() {} };

/** Has `takes` see every action of the chart first. XState runs those for which it returns false. */
export function interceptActions(scope: AnyActorScope, takes: (action: ChartAction) => boolean): void {
  const execute = executors.get(scope.self) ?? scope.actionExecutor;
  executors.set(scope.self, (action) => void (takes(action) || execute(action)));
  Object.defineProperty(scope, 'actionExecutor', SHARED_EXECUTOR);
}

export const scopeOfActor = (actor: AnyActorRef): AnyActorScope =>
  (actor as unknown as { _actorScope: AnyActorScope })._actorScope;

/** A scope in which transitions start, send and run nothing. `observe` still sees every action. */
export function mutedScope(scope: AnyActorScope, observe: (action: ChartAction) => void): AnyActorScope {
  return {
    ...scope,
    system: { ...scope.system, _sendInspectionEvent: () => {} } as AnyActorScope['system'],
    defer: () => {},
    actionExecutor: (action) => {
      // A child that was never started is only unregistered by this, which frees its `systemId`.
      if (action.type === 'xstate.stopChild') action.exec?.(action.info, action.params);
      else observe(action);
    },
  };
}

/** XState raises an uncaught exception for a subscriber that throws or has no `error` handler. */
export function guardSubscribers(actor: AnyActorRef, onFault: (error: unknown) => void): AnyActorRef {
  if (Object.hasOwn(actor, 'subscribe')) return actor;
  const subscribe = actor.subscribe.bind(actor) as (observer: Observer<unknown>) => ReturnType<typeof actor.subscribe>;
  return Object.assign(actor, {
    subscribe: (...handlers: Parameters<typeof toObserver>) =>
      subscribe(guardObserver({ error: () => {}, ...withoutGaps(toObserver(...handlers)) }, onFault)),
  });
}

const withoutGaps = (observer: Observer<unknown>): Observer<unknown> =>
  Object.fromEntries(Object.entries(observer).filter(([, handler]) => handler));

/** What the state invokes without having named it in `setup`. */
export function inlineLogicOf(node: AnyStateNode): unknown[] {
  return [node.config.invoke ?? []].flat().flatMap(({ src }) => (typeof src === 'string' ? [] : [src]));
}

/** Has `takes` see every event for the actor first. The actor gets those for which it returns false. */
export function interceptEvents(actor: AnyActorRef, takes: (event: EventObject) => boolean): void {
  const insides = actor as unknown as { _send(event: EventObject): void };
  const send = insides._send.bind(actor);
  insides._send = (event) => {
    if (!takes(event)) send(event);
  };
}

/** What a child was made from. `src` is its name in `setup`, if it has one. */
export function makingOf(actor: AnyActorRef): { logic: AnyActorLogic; src: unknown; input: unknown } {
  const { logic, src, options } = actor as unknown as {
    logic: AnyActorLogic;
    src: unknown;
    options: { input?: unknown };
  };
  return { logic, src, input: options.input };
}

const PROMISE_SOURCE = String(fromPromise(async () => {}).transition);

/** Only its source tells a `fromPromise` from a `fromCallback`. */
export const isPromiseLogic = (logic: AnyActorLogic): boolean =>
  typeof logic.config === 'function' && String(logic.transition) === PROMISE_SOURCE;

const REDUCER_SOURCE = String(fromTransition(() => 0, 0).transition);

export const isReducerLogic = (logic: AnyActorLogic): boolean =>
  typeof logic.config === 'function' && !logic.start && String(logic.transition) === REDUCER_SOURCE;

/** Has an actor of `fromPromise` that has yet to start call `around` in place of its function. */
export function wrapPromise(
  actor: AnyActorRef,
  around: (code: () => unknown, given: unknown) => Promise<unknown>,
): void {
  const create = makingOf(actor).logic.config as (given: unknown) => unknown;
  setLogic(
    actor,
    fromPromise((given) => around(() => create(given), given)),
  );
}

/** Tells of each actor as it is made, and of each step that a machine takes. */
export function watchSystem(
  member: AnyActorRef,
  made: (actor: AnyActorRef) => void,
  stepped: (actor: AnyActorRef, event: EventObject, transitions: readonly AnyTransitionDefinition[]) => void,
): void {
  // Not `inspect`, which copies every event.
  const system = member.system as unknown as SystemInsides;
  const send = system._sendInspectionEvent;
  system._sendInspectionEvent = (event) => {
    const actor = event.actorRef as AnyActorRef;
    if (event.type === '@xstate.actor') made(actor);
    if (event.type === '@xstate.microstep') stepped(actor, event.event, event._transitions);
    send(event);
  };
}

/** The machine and those that it names, which now throw after so many eventless transitions in a row. */
export function bounded(machine: AnyStateMachine, maxIterations: number): AnyStateMachine {
  const actors = Object.entries(machine.implementations.actors).map(([name, logic]) => [
    name,
    isMachine(logic) ? bounded(logic, maxIterations) : logic,
  ]);
  return strict(machine, Object.fromEntries(actors), maxIterations);
}

/** A scope that belongs to no live actor, for taking steps that start nothing. `inspect` sees the transitions that are taken. */
export function detachedScope(
  observe: (action: ChartAction) => void,
  inspect?: (event: InspectionEvent) => void,
): AnyActorScope {
  const self = createActor(
    fromPromise(async () => {}),
    { inspect },
  );
  const nothing = (): void => {};
  const muted = { logger: nothing, defer: nothing, emit: nothing, stopChild: nothing };
  return { ...muted, self, id: self.id, sessionId: self.sessionId, system: self.system, actionExecutor: observe };
}

export const transitionsIn = (event: InspectionEvent, actor: AnyActorRef): readonly AnyTransitionDefinition[] =>
  event.type === '@xstate.microstep' && event.actorRef === actor ? event._transitions : [];

/** Steps a chart that only decides. Unlike an actor's, a step is over when it returns, also inside another. */
export function stepperOf(machine: AnyStateMachine): {
  initial(input: unknown): AnyMachineSnapshot;
  next(snapshot: AnyMachineSnapshot, event: EventObject): AnyMachineSnapshot;
} {
  const scope = detachedScope(() => {});
  return {
    initial: (input) => machine.getInitialSnapshot(scope, input),
    next: (snapshot, event) => machine.transition(snapshot, event, scope),
  };
}
