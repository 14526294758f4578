import type { Observable } from 'rxjs';
import type { EventObject } from 'xstate';
import { requirePrice } from './budget.ts';
import { Cast } from './cast.ts';
import { checkName, checkRole } from './children.ts';
import type {
  AnyWorkflow,
  Conversation,
  Hub,
  HubOptions,
  Role,
  RoleHandle,
  Run,
  StartOptions,
  StopOptions,
} from './contracts.ts';
import { ConversationHandle } from './conversation.ts';
import { UsageError } from './errors.ts';
import type { SystemEvent } from './events.ts';
import type { ForkOptions } from './fork.ts';
import { RoleHub } from './hub.ts';
import { Member } from './member.ts';
import { SpawnedRole } from './role-handle.ts';
import { type ResumeOptions, RunHandle } from './run-handle.ts';
import { checkFilter, checkRef, type OpenOptions } from './run-ref.ts';
import { Runs } from './runs.ts';
import { type Controls, Runtime, type SystemOptions } from './runtime.ts';
import { checkKeys } from './schema.ts';
import type { RunFilter, RunPage, RunRecord } from './store.ts';
import { type JoinOptions, type SubscriptionHandle, Subscriptions } from './subscriptions.ts';
import { overriding, type Policy } from './supervision.ts';
import { Supervisor } from './supervisor.ts';
import type { System } from './system-contract.ts';

export type { System };

export function createSystem(options: SystemOptions = {}): System {
  return new RoleSystem(options);
}

export class RoleSystem implements System {
  readonly runtime: Runtime;
  readonly supervisor: Supervisor;
  readonly runs: Runs;
  readonly #subscriptions: Subscriptions;
  readonly #hubs = new Set<RoleHub>();
  /** For the roles that a spawned role asks by definition, which it cannot replace if they are given up on. */
  readonly #helperPolicy: Policy;
  #hubCount = 0;
  #stopped: Promise<void> | undefined;

  constructor(options: SystemOptions, controls: Controls = {}) {
    const runtime = new Runtime(options, controls);
    this.runtime = runtime;
    this.supervisor = new Supervisor({
      id: 'system',
      inspect: runtime.inspection?.observer,
      clock: runtime.clock,
      strategy: runtime.policy.strategy,
    });
    this.runs = new Runs(runtime, this.supervisor, options);
    this.#subscriptions = new Subscriptions(runtime);
    this.#helperPolicy = overriding(runtime.policy, { maxRestarts: Number.POSITIVE_INFINITY });
  }

  get events$(): Observable<SystemEvent> {
    return this.runtime.events.values$;
  }

  spawn(role: Role, { name = role?.name }: { name?: string } = {}): RoleHandle {
    const { runtime, supervisor } = this;
    runtime.refuseIfStopping();
    checkRole(role);
    if (name !== role.name) checkName(name, 'A spawned role');
    const model = role.model ?? runtime.model;
    if (model) requirePrice(runtime.budget, model);
    const id = supervisor.freeId(name);
    const supervise = (): Supervisor => supervisor.nested({ id: `${id}/helpers`, strategy: 'one-for-one' });
    const cast = new Cast({ runtime, name, budget: runtime.budget, policy: this.#helperPolicy, supervise });
    cast.lead = new Member({ cast, supervisor, role, id, name, policy: runtime.policy });
    supervisor.spawn(cast.lead);
    return new SpawnedRole(cast.lead);
  }

  hub(options: HubOptions = {}): Hub {
    checkKeys(options, ['name', 'participants', 'announcement', 'autoBroadcast'], 'A hub');
    const { name = `hub ${++this.#hubCount}`, participants = [], announcement, autoBroadcast = true } = options;
    this.runtime.refuseIfStopping();
    checkName(name, 'A hub');
    const hub = new RoleHub(this.runtime, name);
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
    return new RunHandle(this.runs, workflow, options.id ?? this.runtime.newId(), { ...options, input });
  }) as System['start'];

  readonly open = ((definition: AnyWorkflow | Role, id: string, { owner, meta }: OpenOptions = {}) =>
    this.#handle(definition, id, { owner, meta })) as System['open'];

  readonly resume = ((workflow: AnyWorkflow, id: string, { owner, budget }: ResumeOptions = {}) => {
    if (workflow?.kind !== 'workflow') {
      throw new UsageError('invalid_argument', 'resume() takes a workflow. A conversation goes on when it is opened.');
    }
    return new RunHandle(this.runs, workflow, id, { owner, budget, resume: true }) as Run<unknown, EventObject>;
  }) as System['resume'];

  readonly fork = ((definition: AnyWorkflow | Role, forkOf: string, options: ForkOptions = {}) =>
    this.#handle(definition, options.id ?? this.runtime.newId(), { ...options, forkOf })) as System['fork'];

  recover(definitions: readonly (AnyWorkflow | Role)[]): Promise<string[]> {
    return this.runs.recovery.add(definitions);
  }

  async list(filter: RunFilter = {}): Promise<RunPage> {
    const checked = checkFilter(filter);
    return this.runs.inLane('', () => this.runs.store.list(checked));
  }

  async get(id: string, { owner }: Pick<OpenOptions, 'owner'> = {}): Promise<RunRecord | undefined> {
    checkRef({ id, owner });
    const record = await this.runs.inLane(id, () => this.runs.store.get(id));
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
    options: OpenOptions | (ForkOptions & { forkOf: string }),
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
    this.runtime.stopping = true;
    if (drainMs > 0) {
      await this.runs.beginToStop();
      await this.supervisor.stop(undefined, drainMs);
    }
    this.#halt();
    await this.supervisor.stopped;
    await Promise.all([this.runs.close(), this.#subscriptions.ended()]);
    for (const hub of this.#hubs) hub.close();
    this.runtime.events.complete();
  }
}
