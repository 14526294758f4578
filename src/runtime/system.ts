import type { Observable } from 'rxjs';
import type { EventObject } from 'xstate';
import { UsageError } from './api/errors.ts';
import type { SystemEvent } from './api/events.ts';
import type { Hub, HubOptions } from './api/hubs.ts';
import type { Role, RoleHandle, StopOptions } from './api/roles.ts';
import type {
  AnyWorkflow,
  Conversation,
  ForkOptions,
  OpenOptions,
  ResumeOptions,
  Run,
  RunFilter,
  RunPage,
  RunRecord,
  SettleOptions,
  StartOptions,
  WaitFilter,
  WaitPage,
} from './api/runs.ts';
import type { System } from './api/system.ts';
import type { JoinOptions, SubscriptionHandle } from './api/triggers.ts';
import { requirePrice } from './base/budget.ts';
import { checkKeys, checkName, checkRole } from './base/validate.ts';
import type { Controls } from './core/effects.ts';
import { RoleHub } from './core/hub.ts';
import { RoleInstance } from './core/role-instance.ts';
import { Session } from './core/session.ts';
import { Env, type SystemOptions } from './env/env.ts';
import { noRecorder } from './journal/recorder.ts';
import { ConversationHandle } from './runs/conversation-handle.ts';
import { keepPrompts } from './runs/keep-prompts.ts';
import { checkFilter, checkRef, checkWaitFilter } from './runs/ref.ts';
import { RunRegistry } from './runs/registry.ts';
import { RunHandle } from './runs/run-handle.ts';
import { runServices } from './runs/service.ts';
import { LiveRoleHandle } from './scope/role-handle.ts';
import { overriding, type Policy } from './supervisor/policy.ts';
import { Supervisor } from './supervisor/supervisor.ts';
import { Subscriptions } from './triggers/subscriptions.ts';

export type { System };

export function createSystem(options: SystemOptions = {}): System {
  return new RoleSystem(options);
}

export class RoleSystem implements System {
  readonly env: Env;
  readonly controls: Controls;
  readonly supervisor: Supervisor;
  readonly runs: RunRegistry;
  readonly #subscriptions: Subscriptions;
  readonly #hubs = new Set<RoleHub>();
  /** For the roles that a spawned role asks by definition, which it cannot replace if they are given up on. */
  readonly #helperPolicy: Policy;
  #hubCount = 0;
  #stopped: Promise<void> | undefined;

  constructor(options: SystemOptions, controls: Partial<Controls> = {}) {
    const env = new Env(options, controls.soon);
    this.controls = { chartWatchers: new Set(), eventWatchers: new Set(), promptWatchers: new Set(), ...controls };
    if (options.keepPrompts && options.store) this.controls.promptWatchers.add(keepPrompts(options.store));
    this.env = env;
    this.supervisor = new Supervisor({
      id: 'system',
      inspect: env.inspection?.observer,
      clock: env.clock,
      strategy: env.policy.strategy,
    });
    this.runs = new RunRegistry(env, this.controls, this.supervisor, options);
    runServices.set(this, this.runs);
    this.#subscriptions = new Subscriptions(env);
    this.#helperPolicy = overriding(env.policy, { maxRestarts: Number.POSITIVE_INFINITY });
  }

  get events$(): Observable<SystemEvent> {
    return this.env.events.values$;
  }

  spawn(role: Role, { name = role?.name }: { name?: string } = {}): RoleHandle {
    const { env, controls, supervisor } = this;
    env.refuseIfStopping();
    checkRole(role);
    if (name !== role.name) checkName(name, 'A spawned role');
    const model = role.model ?? env.model;
    if (model) requirePrice(env.budget, model);
    const id = supervisor.freeId(name);
    const supervise = (): Supervisor => supervisor.nested({ id: `${id}/helpers`, strategy: 'one-for-one' });
    const session = new Session({
      env,
      controls,
      name,
      budget: env.budget,
      policy: this.#helperPolicy,
      recorder: noRecorder,
      supervise,
    });
    session.mainRole = new RoleInstance({ session, supervisor, role, id, name, policy: env.policy });
    supervisor.spawn(session.mainRole);
    return new LiveRoleHandle(session.mainRole);
  }

  hub(options: HubOptions = {}): Hub {
    checkKeys(options, ['name', 'participants', 'announcement', 'autoBroadcast'], 'A hub');
    const { name = `hub ${++this.#hubCount}`, participants = [], announcement, autoBroadcast = true } = options;
    this.env.refuseIfStopping();
    checkName(name, 'A hub');
    const hub = new RoleHub(this.env, name);
    this.#hubs.add(hub);
    hub.onClose = () => this.#hubs.delete(hub);
    hub.autoBroadcast = autoBroadcast;
    try {
      for (const participant of participants) hub.add(participant);
      if (announcement !== undefined) hub.broadcast(announcement);
    } catch (error) {
      hub.close();
      throw error;
    }
    return hub;
  }

  readonly subscribe = ((...given: Parameters<Subscriptions['subscribe']>): SubscriptionHandle =>
    this.#subscriptions.subscribe(...given)) as System['subscribe'];

  unsubscribe(role: RoleHandle): Promise<void> {
    return this.#subscriptions.unsubscribe(role);
  }

  join(options?: JoinOptions): Promise<void> {
    return this.#subscriptions.join(options);
  }

  readonly start = ((
    workflow: AnyWorkflow,
    input: unknown,
    options: StartOptions & OpenOptions = {},
  ): Run<unknown, EventObject> => {
    if (workflow?.kind !== 'workflow') {
      throw new UsageError(
        'invalid_argument',
        'start() takes a workflow, as workflow() or team() makes. To talk to a role, spawn() or open() it.',
      );
    }
    checkKeys(options, ['id', 'signal', 'budget', 'context', 'owner', 'meta'], 'start()');
    return new RunHandle(this.runs, workflow, options.id ?? this.env.newId(), { ...options, input });
  }) as System['start'];

  readonly open = ((definition: AnyWorkflow | Role, id: string, { owner, meta }: OpenOptions = {}) =>
    this.#handle(definition, id, { owner, meta })) as System['open'];

  readonly resume = ((definition: AnyWorkflow | Role, id: string, { owner, budget, force }: ResumeOptions = {}) => {
    if (definition?.kind === 'workflow')
      return new RunHandle(this.runs, definition, id, { owner, budget, force, resume: true });
    if (force) return this.#handle(definition, id, { owner, force });
    throw new UsageError('invalid_argument', 'resume() takes a workflow. A conversation continues when it is opened.');
  }) as System['resume'];

  async settle(id: string, options: SettleOptions): Promise<void> {
    checkKeys(options, ['result', 'again', 'step', 'owner'] as (keyof SettleOptions)[], 'settle()');
    if ('result' in options === 'again' in options || ('again' in options && options.again !== true)) {
      throw new UsageError('invalid_argument', 'settle() takes either a `result` or `again: true`.');
    }
    if (!(await this.get(id, options))) throw new UsageError('not_found', `There is no run with the id "${id}".`);
    await this.runs.settle(id, options);
  }

  readonly fork = ((definition: AnyWorkflow | Role, forkOf: string, options: ForkOptions = {}) =>
    this.#handle(definition, options.id ?? this.env.newId(), { ...options, forkOf })) as System['fork'];

  recover(definitions: readonly (AnyWorkflow | Role)[]): Promise<string[]> {
    return this.runs.recovery.add(definitions);
  }

  async list(filter: RunFilter = {}): Promise<RunPage> {
    const checked = checkFilter(filter);
    return this.runs.withRunLock('', () => this.runs.store.list(checked));
  }

  async waits(filter: WaitFilter = {}): Promise<WaitPage> {
    const checked = checkWaitFilter(filter);
    return this.runs.withRunLock('', () => this.runs.store.waits(checked));
  }

  async get(id: string, { owner }: Pick<OpenOptions, 'owner'> = {}): Promise<RunRecord | undefined> {
    checkRef({ id, owner });
    const record = await this.runs.withRunLock(id, () => this.runs.store.get(id));
    return owner === undefined || record?.owner === owner ? record : undefined;
  }

  async delete(id: string, options?: Pick<OpenOptions, 'owner'>): Promise<boolean> {
    return (await this.get(id, options)) !== undefined && this.runs.delete(id);
  }

  stop({ drainMs = 0 }: StopOptions = {}): Promise<void> {
    // A second call with no time to drain cuts the first one short.
    if (this.#stopped && drainMs === 0) this.#halt();
    this.#stopped ??= this.#stop(drainMs);
    return this.#stopped;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #handle(
    definition: AnyWorkflow | Role,
    id: string,
    options: ResumeOptions | OpenOptions | (ForkOptions & { forkOf: string }),
  ): Run<unknown, EventObject> | Conversation {
    if (definition?.kind === 'workflow') return new RunHandle(this.runs, definition, id, options);
    checkRole(definition);
    return new ConversationHandle(this.runs, definition, id, options);
  }

  #halt(): void {
    this.runs.refuseRuns();
    void this.supervisor.stop();
  }

  async #stop(drainMs: number): Promise<void> {
    this.env.stopping = true;
    if (drainMs > 0) {
      await this.runs.beginToStop();
      await this.supervisor.stop(undefined, drainMs);
    }
    this.#halt();
    await this.supervisor.stopped;
    await Promise.all([this.runs.close(), this.#subscriptions.ended()]);
    for (const hub of this.#hubs) hub.close();
    this.env.events.complete();
  }
}
