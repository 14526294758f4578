import type { Json } from '../../../machines/message.ts';
import type { Budget } from '../api/budget.ts';
import { BudgetError, type RolechartError } from '../api/errors.ts';
import { type EventBody, isOfWait, type Origin, type SystemEvent } from '../api/events.ts';
import type { Role } from '../api/roles.ts';
import { Ledger } from '../base/budget.ts';
import type { Env } from '../env/env.ts';
import type { NoteBody, Private } from '../journal/entries.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import type { Journal } from '../journal/writer.ts';
import type { Policy } from '../supervisor/policy.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { RoleHub } from './hub.ts';
import { RoleInstance } from './role-instance.ts';
import type { Turn } from './turn.ts';
import { Waits } from './waits.ts';

/** What a cast has when it plays a run or a conversation. */
export interface Staging {
  readonly runId: string;
  /** What the ids of its turns and waits are made from. A fork has that of the original, to find those it began with. */
  readonly seed: string;
  readonly journal: Journal;
  readonly replay: ReplayState;
  /** Whether the journal must hold all that a resume needs. */
  readonly durable: boolean;
  readonly context: Json | undefined;
  readonly hubs: Map<string, RoleHub>;
  /** Children included. */
  readonly everyone: Set<RoleInstance>;
  readonly turnListeners: Set<(turn: Turn) => void>;
  /** Ends a run as failed. A conversation has none: only its turns fail. */
  readonly fail?: (error: RolechartError) => void;
  /** In a stored run, fails it after this cascade, which must then leave what was refused as it is. */
  readonly halt?: (error: RolechartError) => void;
  /** Stops driving it here, and leaves what is stored as it is. */
  readonly abandon: (error: RolechartError) => void;
}

export interface SessionOptions {
  readonly env: Env;
  /** Of the workflow, or of the role that the others help. */
  readonly name: string;
  readonly budget: Budget;
  readonly policy: Policy;
  /** Called when it first needs a supervisor for its roles. */
  readonly supervise: () => Supervisor;
  readonly staging?: Staging;
}

/** Roles that share a budget, a journal and an end: a run, a conversation, or a spawned role and those that it asks. */
export class Session {
  readonly env: Env;
  readonly name: string;
  readonly budget: Budget;
  readonly policy: Policy;
  readonly staging: Staging | undefined;
  readonly ledger: Ledger;
  /** The role of a conversation, or the spawned role. */
  mainRole: RoleInstance | undefined;
  /** No turn starts any more. */
  closed = false;
  /** It will go on elsewhere or later, so listeners must not hear its turns end. */
  suspended = false;
  /** It is about to go on elsewhere, once what is under way has finished. */
  handingOver = false;
  readonly #supervise: () => Supervisor;
  #supervisor: Supervisor | undefined;
  #instances: Map<string, RoleInstance> | undefined;
  #waits: Waits | undefined;

  constructor({ env, name, budget, policy, supervise, staging }: SessionOptions) {
    this.env = env;
    this.name = name;
    this.budget = budget;
    this.policy = policy;
    this.staging = staging;
    this.ledger = staging?.replay.ledger ?? new Ledger();
    this.#supervise = supervise;
  }

  get durable(): boolean {
    return this.staging?.durable ?? false;
  }

  get supervisor(): Supervisor {
    this.#supervisor ??= this.#supervise();
    return this.#supervisor;
  }

  get waits(): Waits {
    this.#waits ??= new Waits(this);
    return this.#waits;
  }

  /** The one of that name, started on first use. */
  instance(role: Role): RoleInstance {
    const known = role.name === this.mainRole?.name ? this.mainRole : this.#instances?.get(role.name);
    if (known) return known;
    const instance = this.createRole(role);
    this.supervisor.spawn(instance);
    return instance;
  }

  /** Makes a member, for the caller to spawn. */
  createRole(role: Role): RoleInstance {
    const id = this.mainRole && !this.staging ? `${this.mainRole.id}/${role.name}` : role.name;
    const instance = new RoleInstance({
      session: this,
      supervisor: this.supervisor,
      role,
      id,
      name: role.name,
      policy: this.policy,
    });
    this.#instances ??= new Map();
    this.#instances.set(role.name, instance);
    return instance;
  }

  /** Runs `admit`, and ends the whole run if the budget refuses: a chart that retried would only spin. */
  withinBudget<Value>(admit: () => Value): Value {
    try {
      return admit();
    } catch (error) {
      if (error instanceof BudgetError) (this.staging?.halt ?? this.staging?.fail)?.(error);
      throw error;
    }
  }

  /** Journals the event and tells the listeners. `about` is a turn, or whom else it concerns. */
  emit(body: EventBody, about: Turn | { readonly origin: Origin }, hidden?: Private): void {
    const own = 'events' in about ? about.events : undefined;
    const stream = own ?? (isOfWait(body) ? this.mainRole?.turn?.events : undefined);
    if (this.suspended || !(this.staging || stream || this.env.events.observed)) return;
    let event: SystemEvent = { ...body, ...about.origin, at: this.env.clock.now() };
    if (body.type === 'model.text') this.staging?.journal.pass(event);
    else {
      const cursor = this.staging?.journal.record(event, this.durable ? hidden : undefined);
      if (cursor) event = { ...event, cursor };
    }
    this.env.events.next(event);
    stream?.next(event);
  }

  /** Journals what only a resume needs. */
  note(body: NoteBody, origin: Origin): void {
    if (this.durable) this.staging?.journal.record({ ...body, ...origin, at: this.env.clock.now() });
  }

  /** What to await before an effect, so that it starts only after its intent is stored. */
  committed(): Promise<void> | undefined {
    if (!this.staging?.durable) return this.env.yieldToEventLoop();
    return this.staging.journal.flush().then(() => this.env.yieldToEventLoop());
  }

  close(reason?: RolechartError): Promise<void> | undefined {
    this.closed = true;
    return this.#supervisor?.stop(reason);
  }
}
