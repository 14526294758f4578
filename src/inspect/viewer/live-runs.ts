import type { ModelRequest } from '../../runtime/api/model.ts';
import type { Definition } from '../../runtime/api/runs.ts';
import { type PromptNote, Prompts } from '../../runtime/journal/prompts.ts';
import { EventLog, type Limits } from './event-log.ts';
import { type RunSummary, type ShownEvent, SPAWNED } from './protocol.ts';
import { Tally } from './tally.ts';

const LISTED_RUNS = 10_000;

class LiveRun {
  readonly id: string;
  readonly tally = new Tally();
  log: EventLog;
  definition: Definition | undefined;
  owner: string | undefined;
  input: string | undefined;
  prompts = new Prompts();
  notes: PromptNote[] = [];
  promptCharacters = 0;

  constructor(id: string, log: EventLog) {
    this.id = id;
    this.log = log;
  }

  get summary(): RunSummary {
    const summary = this.tally.summary(this.id);
    return { ...summary, owner: this.owner, input: this.input ?? summary.input };
  }

  forgetPrompts(): void {
    [this.prompts, this.notes, this.promptCharacters] = [new Prompts(), [], 0];
  }
}

/** What a viewer keeps of a system's runs. Past its limits, those that have been quiet longest lose their events. */
export class LiveRuns {
  readonly #isStored: boolean;
  readonly #limits: Limits;
  /** The oldest first. */
  readonly #runs = new Map<string, LiveRun>();
  /** What each takes up, by the time of its last event. */
  readonly #sizes = new Map<LiveRun, Limits>();
  readonly #changed = new Set<LiveRun>();
  readonly #total = { events: 0, characters: 0 };
  readonly #worked = new Set<string>();

  constructor(isStored: boolean, limits: Limits) {
    this.#isStored = isStored;
    this.#limits = limits;
  }

  /** The run that has had events, if no other has. */
  get sole(): string | undefined {
    return this.#worked.size === 1 ? [...this.#worked][0] : undefined;
  }

  /** The newest first. */
  summaries(): RunSummary[] {
    return [...this.#runs.values()].reverse().map(({ summary }) => summary);
  }

  find(runId: string): LiveRun | undefined {
    return this.#runs.get(runId);
  }

  open(runId: string): LiveRun {
    const run = this.#runs.get(runId) ?? new LiveRun(runId, new EventLog(this.#limits));
    this.#runs.set(runId, run);
    this.#changed.add(run);
    return run;
  }

  add(event: ShownEvent): void {
    const id = event.runId ?? SPAWNED;
    // The id of a run that was deleted may be used again.
    if (event.type === 'run.started' && this.find(id)?.tally.kind) this.#startAnew(this.open(id));
    const run = this.open(id);
    if (this.#worked.size < 2 && event.type !== 'warning') this.#worked.add(id);
    run.tally.add(event);
    run.log.add(event);
  }

  addPrompt(runId: string, key: string, request: ModelRequest): void {
    const run = this.open(runId);
    if (run.promptCharacters > this.#limits.characters / 2) run.forgetPrompts();
    const note = run.prompts.write(key, request);
    run.notes.push(note);
    for (const edit of note.edits) run.promptCharacters += edit.length;
  }

  flush(): void {
    const fresh = new Set(this.#changed);
    this.#changed.clear();
    for (const run of fresh) {
      run.log.flush();
      this.#resize(run, { events: run.log.length, characters: run.log.characters + run.promptCharacters });
    }
    for (const run of this.#sizes.keys()) {
      if (this.#total.events <= this.#limits.events && this.#total.characters <= this.#limits.characters) break;
      // The newest stays: its own log keeps it within the limits.
      if (!run.log.isFollowed && run !== [...fresh].at(-1)) this.#empty(run);
    }
    for (const run of this.#runs.values()) {
      if (this.#runs.size <= LISTED_RUNS) break;
      if (run.log.isFollowed || run.id === SPAWNED) continue;
      this.#resize(run);
      this.#runs.delete(run.id);
    }
  }

  #startAnew(old: LiveRun): void {
    const { id, definition, owner, input } = old;
    this.#resize(old);
    this.#changed.delete(old);
    this.#runs.delete(id);
    Object.assign(this.open(id), { definition, owner, input });
  }

  #empty(run: LiveRun): void {
    const canBeRead = this.#isStored && run.id !== SPAWNED;
    run.log = new EventLog(this.#limits, canBeRead ? 0 : run.log.dropped + run.log.length);
    run.forgetPrompts();
    this.#resize(run);
  }

  #resize(run: LiveRun, size?: Limits): void {
    const before = this.#sizes.get(run);
    this.#total.events += (size?.events ?? 0) - (before?.events ?? 0);
    this.#total.characters += (size?.characters ?? 0) - (before?.characters ?? 0);
    this.#sizes.delete(run);
    if (size) this.#sizes.set(run, size);
  }
}
