import type { EventObject } from 'xstate';
import { RunError } from '../../runtime/api/errors.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { AnyWorkflow, Run } from '../../runtime/api/runs.ts';
import { DEFAULT_RUN_TURNS } from '../../runtime/base/budget.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import type { Chart, Session } from '../../runtime/core/session.ts';
import { MAX_STEPS_AT_ONCE, Stage, type StageOptions } from '../stage.ts';
import type { Findings } from './findings.ts';
import { History } from './history.ts';
import { type Move, movesOf } from './moves.ts';
import type { Fault, RunView, Settings } from './options.ts';
import { eventsTakenBy, Promises, senders } from './outside.ts';

export interface Subject {
  readonly workflow: AnyWorkflow;
  readonly inputs: readonly unknown[];
  readonly settings: Settings;
}

/** Roles that wake each other with no effect between must meet the budget before the stage takes them for a chart that spins. */
const MAX_TURNS = MAX_STEPS_AT_ONCE / 20;
const SHORT_PATIENCE_MS = 20;

/** One run of the workflow, in which nothing happens but the moves that it is given. */
export class Schedule {
  readonly stage: Stage;
  readonly settings: Settings;
  readonly findings: Findings;
  readonly inputIndex: number;
  readonly history = new History();
  readonly promises = new Promises((name) => this.history.ran(name));
  /** The moves so far, each with the number of events before it. */
  readonly made: { readonly label: string; readonly eventCount: number }[] = [];
  readonly faults: Fault[] = [];
  /** Code that was given up on. */
  readonly late: string[] = [];
  /** What can happen next. */
  moves: readonly Move[] = [];
  ending: { readonly output: unknown } | { readonly error: RunError } | undefined;
  /** The workflow's. */
  chart: Chart | undefined;
  readonly #subject: Subject;
  /** A run that has ended has let go of its roles. */
  readonly #instances = new Set<RoleInstance>();
  #refusal: { readonly error: unknown } | undefined;

  constructor(subject: Subject, inputIndex: number, findings: Findings, options: StageOptions = {}) {
    this.#subject = subject;
    this.settings = subject.settings;
    this.findings = findings;
    this.inputIndex = inputIndex;
    this.stage = new Stage({ ...subject.settings, ...options });
    this.stage.system.events$.subscribe((event) => this.#see(event));
    this.stage.system.controls.chartWatchers.add((chart) => {
      this.promises.watch(chart);
      if (chart.host.instance) this.#instances.add(chart.host.instance);
      else this.chart ??= chart;
    });
  }

  get labels(): string[] {
    return this.made.map(({ label }) => label);
  }

  get session(): Session | undefined {
    return this.chart?.host.session;
  }

  /** Whether the last move only took its action on to the next effect. No other action can tell when that happened. */
  get stayedLocal(): boolean {
    const events = this.stage.events.slice(this.made.at(-1)?.eventCount);
    return events.every(({ type }) => /^(model|step)\./.test(type));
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
    const { workflow, inputs, settings } = this.#subject;
    const turns = Math.min(workflow.budget?.turns ?? workflow.defaultTurns ?? DEFAULT_RUN_TURNS, MAX_TURNS);
    // Tokens and time are not real here, and a limit on them would only hide what comes after it.
    const budget = { turns, tokens: Number.POSITIVE_INFINITY, ms: Number.POSITIVE_INFINITY };
    try {
      await settings.beforeEach?.();
      const run = this.stage.system.start(workflow, inputs[this.inputIndex], { budget, context: settings.context });
      void this.#awaitEnd(run);
      await this.#settle();
      return await drive(this);
    } finally {
      await this.stage.system.stop();
    }
  }

  /** Makes the move of that label. Returns false if none is on offer. */
  async make(label: string): Promise<boolean> {
    const move = this.moves.find((offered) => offered.label === label);
    if (!move) return false;
    this.made.push({ label, eventCount: this.stage.events.length });
    if (move.fault) this.faults.push(move.fault);
    if (!move.byTimer) this.stage.clock.era++;
    move.make();
    await this.#settle();
    return true;
  }

  async #awaitEnd(run: Run<unknown, EventObject>): Promise<void> {
    try {
      await run.ready;
      this.ending = { output: await run.result };
    } catch (error) {
      if (error instanceof RunError) this.ending = { error };
      else this.#refusal = { error };
    }
  }

  async #settle(): Promise<void> {
    const { hanging, gaps } = this.findings;
    const { patienceMs } = this.settings;
    const patienceFor = (name: string): number =>
      hanging.has(name) ? Math.min(SHORT_PATIENCE_MS, patienceMs) : patienceMs;
    const { stage } = this;
    const look = async (anyActor: boolean): Promise<void> => {
      for (const name of await stage.settle(patienceFor, anyActor)) {
        this.late.push(name);
        hanging.add(name);
        gaps.add(`${name} did not come to an effect or to its end in ${patienceMs} ms of real time (\`patienceMs\`).`);
      }
      if (this.#refusal) throw this.#refusal.error;
      this.moves = this.ending ? [] : movesOf(this);
    };
    await look(false);
    // A callback or an observable may yet send something, on real time. That is waited for only if all else waits too.
    if (!this.ending && this.moves.every(({ fault }) => fault)) await look(true);
    this.#noteWhatMayBeSent();
  }

  #noteWhatMayBeSent(): void {
    const { wanted, heard, gaps } = this.findings;
    for (const type of eventsTakenBy(this.chart?.actor)) wanted.add(type);
    for (const type of this.stage.heard) heard.add(type);
    for (const name of senders(this.stage.leaves, this.settings.events)) {
      gaps.add(`${name} sends events on real time, so not every order of them was tried. List them under \`events\`.`);
    }
  }

  #see(event: SystemEvent): void {
    const { woken, causes } = this.findings;
    this.history.see(event);
    if (event.type === 'turn.started') woken.add(event.role ?? '');
    if (event.type === 'action.started') woken.add(`${event.role}.${event.action}`);
    if (event.type === 'message.published' || event.type === 'turn.queued') causes.add(event.message.cause);
  }
}
