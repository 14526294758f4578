import { setImmediate } from 'node:timers/promises';
import type { EventObject } from 'xstate';
import { RolechartError, RunError } from '../../runtime/api/errors.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { AnyWorkflow, Run } from '../../runtime/api/runs.ts';
import { markHandled } from '../../runtime/base/async.ts';
import { DEFAULT_RUN_TURNS } from '../../runtime/base/budget.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import type { Chart, Session } from '../../runtime/core/session.ts';
import type { RoleSystem } from '../../runtime/system.ts';
import { MAX_STEPS_AT_ONCE, Stage, type StageOptions } from '../stage.ts';
import type { Findings } from './findings.ts';
import { History } from './history.ts';
import { isExtra, type Move, movesOf } from './moves.ts';
import type { Fault, RunView, Settings } from './options.ts';
import { eventsTakenBy, senders } from './outside.ts';
import { Restarts } from './restarts.ts';

/** How a run begins. */
export interface Start {
  readonly input: unknown;
  /** The old code, if it begins on that. */
  readonly on?: AnyWorkflow;
}

export interface Subject {
  readonly workflow: AnyWorkflow;
  readonly starts: readonly Start[];
  readonly settings: Settings;
}

export interface PlayOptions extends StageOptions {
  /** Gets each new system before it starts. */
  readonly onSystem?: (system: RoleSystem) => void;
}

/** A move that was made. */
export interface Made {
  readonly move: Move;
  /** Before it. */
  readonly eventCount: number;
  /** What came of it that no event tells. */
  readonly lines: string[];
}

/** Roles that wake each other with no effect between must meet the budget before the stage takes them for a chart that spins. */
const MAX_TURNS = MAX_STEPS_AT_ONCE / 20;
const SHORT_PATIENCE_MS = 20;
const UNLIMITED = Number.POSITIVE_INFINITY;
const RUN_ID = 'run';

/** One run of the workflow, in which nothing happens but the moves that it is given. */
export class Schedule {
  readonly settings: Settings;
  readonly findings: Findings;
  readonly inputIndex: number;
  readonly history = new History();
  readonly restarts: Restarts;
  readonly made: Made[] = [];
  readonly faults: Fault[] = [];
  /** Code that was given up on. */
  readonly late: string[] = [];
  /** That of the process which drives the run now. */
  stage: Stage;
  /** What can happen next. */
  moves: readonly Move[] = [];
  /** A run that is stranded is still in the store, and the code cannot go on with it. */
  ending: { readonly output: unknown } | { readonly error: RunError; readonly stranded: boolean } | undefined;
  /** The workflow's. */
  chart: Chart | undefined;
  readonly #subject: Subject;
  readonly #options: PlayOptions;
  /** A run that has ended has let go of its roles. */
  readonly #instances = new Set<RoleInstance>();
  #run: Run<unknown, EventObject> | undefined;
  #refusal: { readonly error: unknown } | undefined;

  constructor(subject: Subject, inputIndex: number, findings: Findings, options: PlayOptions = {}) {
    const { hooks, supervision } = subject.settings;
    this.#subject = subject;
    this.#options = { hooks, supervision, ...options };
    this.settings = subject.settings;
    this.findings = findings;
    this.inputIndex = inputIndex;
    this.restarts = new Restarts(this, subject.starts[inputIndex]?.on !== undefined);
    this.stage = this.#newStage(undefined);
  }

  get labels(): string[] {
    return this.made.map(({ move }) => move.label);
  }

  get session(): Session | undefined {
    return this.chart?.host.session;
  }

  /** Those of the last move. */
  get newEvents(): SystemEvent[] {
    return this.stage.events.slice(this.made.at(-1)?.eventCount);
  }

  /** Whether the last move only took its action on to the next effect. No other action can tell when that happened. */
  get stayedLocal(): boolean {
    return this.newEvents.every(({ type }) => /^(model|step)\./.test(type));
  }

  get view(): RunView {
    const { ending } = this;
    const { value, context } = this.chart?.actor?.getSnapshot() ?? {};
    const roles = [...this.#instances].map(({ name, chart, memory }) => [
      name,
      { state: chart.actor?.getSnapshot().value, memory: memory.copy() },
    ]);
    return {
      status: !ending ? 'running' : 'error' in ending ? 'failed' : 'done',
      output: ending && 'output' in ending ? ending.output : undefined,
      error: ending && 'error' in ending ? ending.error : undefined,
      state: value,
      context,
      messages: this.session?.run?.transcript.messages() ?? [],
      roles: Object.fromEntries(roles),
      faults: [...this.faults],
    };
  }

  /** Starts the run, has `drive` make its moves, and stops it. */
  async play<Value>(drive: (schedule: Schedule) => Promise<Value>): Promise<Value> {
    const { settings, starts } = this.#subject;
    const workflow = this.#code;
    const turns = Math.min(workflow.budget?.turns ?? workflow.defaultTurns ?? DEFAULT_RUN_TURNS, MAX_TURNS);
    // Tokens and time are not real here, and a limit on them would only hide what comes after it.
    const limits = { ...workflow.budget, ...this.#subject.workflow.budget };
    const budget = {
      turns,
      ...('tokens' in limits && { tokens: UNLIMITED }),
      ...('ms' in limits && { ms: UNLIMITED }),
    };
    try {
      // Or a search would keep timers, sockets and Ctrl-C waiting until its end.
      await setImmediate();
      await settings.beforeEach?.();
      const options = { id: RUN_ID, budget, context: settings.context };
      void this.#awaitEnd(this.stage.system.start(workflow, starts[this.inputIndex]?.input, options));
      await this.#settle();
      return await drive(this);
    } finally {
      await this.#stop();
    }
  }

  /** Makes the move of that label. Returns false if none is on offer. */
  async make(label: string): Promise<boolean> {
    const move = this.moves.find((offered) => offered.label === label);
    if (!move) return false;
    const { stage, restarts } = this;
    const awaited = move.restarts ? [] : stage.held.filter(({ effect }) => !effect.request);
    const made: Made = { move, eventCount: stage.events.length, lines: [] };
    this.made.push(made);
    restarts.laws.breaches = [];
    if (move.fault) this.faults.push(move.fault);
    if (!move.byTimer) stage.clock.pass();
    await move.make();
    await this.#settle();
    restarts.laws.look();
    for (const { abandoned, phase, title } of awaited) {
      if (abandoned && phase !== 'told')
        made.lines.push(`${title} is abandoned${phase === 'waiting' ? '' : ', but has taken place'}`);
    }
    return true;
  }

  /** Ends this process, and has a new one take the run up from the store. */
  async wake(): Promise<void> {
    await this.#stop();
    this.chart = undefined;
    this.#instances.clear();
    this.stage = this.#newStage(this.stage);
    const { system } = this.stage;
    // At once, though it may only be waiting, since its state cannot be read in the store.
    const woken = markHandled(system.runs.activate({ id: RUN_ID, definition: this.#code }));
    void this.#awaitEnd(system.open(this.#code, RUN_ID), woken);
    await this.#settle();
  }

  /** Notes what its charts could get that no move stands for. */
  noteWhatMayBeSent(): void {
    const { wanted, heard, gaps } = this.findings;
    for (const type of eventsTakenBy(this.chart?.actor)) wanted.add(type);
    for (const type of this.stage.heard) heard.add(type);
    for (const name of senders(this.stage.leaves, this.settings.events)) {
      gaps.add(`${name} sends events on real time, so not every order of them was tried. List them under \`events\`.`);
    }
  }

  get #code(): AnyWorkflow {
    const { starts, workflow } = this.#subject;
    return (this.restarts.isOld && starts[this.inputIndex]?.on) || workflow;
  }

  #newStage(after: Stage | undefined): Stage {
    const { restarts, findings } = this;
    const stage = new Stage(this.#options, {
      after,
      store: restarts.store,
      holdsPromises: true,
      onEvent: (event) => this.#see(event),
      onTransitions({ host: { instance } }, transitions) {
        if (!instance?.role.stateless) findings.coverage.add(instance?.role.name ?? '', transitions);
      },
    });
    stage.system.controls.chartWatchers.add((chart) => {
      if (chart.host.instance) this.#instances.add(chart.host.instance);
      else this.chart ??= chart;
    });
    stage.system.controls.eventWatchers.add((event, hidden) => {
      if (event.type === 'wait.opened') this.history.opened(event.wait, hidden?.().by);
    });
    this.#options.onSystem?.(stage.system);
    return stage;
  }

  async #stop(): Promise<void> {
    const { stage } = this;
    const hasCodeUnderWay = stage.effects.some(({ phase }) => phase === 'running');
    this.#run = undefined;
    await stage.system.stop();
    if (hasCodeUnderWay) await stage.settle(() => SHORT_PATIENCE_MS);
  }

  async #awaitEnd(run: Run<unknown, EventObject>, woken?: Promise<{ fault?: unknown } | undefined>): Promise<void> {
    this.#run = run;
    try {
      const { fault } = (await woken) ?? {};
      if (fault) throw fault;
      await run.ready;
      const output = await run.result;
      if (this.#run === run) this.ending = { output };
    } catch (error) {
      if (this.#run !== run || Object(error).code === 'suspended') return;
      const stranded = woken !== undefined && !this.stage.events.some(({ type }) => type === 'run.ended');
      if (error instanceof RunError || (stranded && error instanceof RolechartError))
        this.ending = { error: error as RunError, stranded };
      else this.#refusal = { error };
    }
  }

  async #settle(): Promise<void> {
    const { hanging, gaps } = this.findings;
    const { patienceMs } = this.settings;
    const patienceFor = (name: string): number =>
      hanging.has(name) ? Math.min(SHORT_PATIENCE_MS, patienceMs) : patienceMs;
    const look = async (anyActor: boolean): Promise<void> => {
      for (const name of await this.stage.settle(patienceFor, anyActor)) {
        this.late.push(name);
        hanging.add(name);
        gaps.add(`${name} did not come to an effect or to its end in ${patienceMs} ms of real time (\`patienceMs\`).`);
      }
      if (this.#refusal) throw this.#refusal.error;
      this.moves = movesOf(this);
    };
    await look(false);
    // A callback or an observable may yet send something, on real time. That is waited for only if all else waits too.
    if (this.ending || !this.moves.every(isExtra)) return;
    // No fault can be put in meanwhile.
    if (this.moves.length > 0) this.noteWhatMayBeSent();
    await look(true);
  }

  #see(event: SystemEvent): void {
    const { woken, causes } = this.findings;
    this.history.see(event);
    if (this.restarts.store) this.restarts.laws.see(event);
    if (this.restarts.isOld) return;
    if (event.type === 'turn.started') woken.add(event.role ?? '');
    if (event.type === 'action.started') woken.add(`${event.role}.${event.action}`);
    if (event.type === 'message.published' || event.type === 'turn.queued') causes.add(event.message.cause);
  }
}
