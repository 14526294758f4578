import { resolve } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import { UsageError } from '../runtime/api/errors.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { AnyWorkflow, Definition } from '../runtime/api/runs.ts';
import type { System } from '../runtime/api/system.ts';
import type { RunRef } from '../runtime/runs/ref.ts';
import { type RunService, runServiceOf } from '../runtime/runs/service.ts';
import { Drafts } from './drafts.ts';
import { Folder } from './folders.ts';
import { LatestKeys } from './latest-keys.ts';
import type { Settings } from './options.ts';
import { Quota } from './quota.ts';

/** What the requests of one handler share, whichever protocol they speak. */
export class Service {
  readonly settings: Settings;
  readonly system: System;
  readonly runs: RunService;
  readonly agent: Definition | undefined;
  readonly roles = new Map<string, Role>();
  readonly workflows = new Map<string, AnyWorkflow>();
  readonly drafts = new Drafts();
  readonly interrupts = new LatestKeys<Promise<void>>();
  /** The ids of waits. The journal of a system with no store does not say which key answered them. */
  readonly answered = new LatestKeys<string>();
  readonly streams: Quota;
  /** Absolute. */
  readonly dir: string;
  readonly #conversations: Quota;
  readonly #busy = new Map<string, { ref: RunRef; telling: boolean; release(): void }>();
  readonly #lanes = new Map<string, { limit: LimitFunction; users: number }>();

  constructor(settings: Settings) {
    const { system, serve, agent, dir, limits } = settings;
    this.settings = settings;
    this.system = system;
    this.runs = runServiceOf(system);
    this.agent = agent as Definition | undefined;
    this.dir = resolve(dir);
    this.streams = new Quota(limits.streams, 'open streams');
    this.#conversations = new Quota(limits.busyConversations, 'busy conversations');
    const definitions = [...new Set([...serve, ...(agent ? [agent] : [])])] as Definition[];
    if (definitions.length === 0) {
      throw new UsageError(
        'invalid_argument',
        'There is nothing to serve: give `serve` or `agent` a role or a workflow.',
      );
    }
    for (const definition of definitions) {
      const { kind, name } = definition;
      const known: Map<string, Definition> = kind === 'role' ? this.roles : this.workflows;
      if (known.has(name)) throw new UsageError('conflict', `Two ${kind}s that are served have the name ${name}.`);
      known.set(name, definition);
    }
    system.events$.subscribe((event) => {
      this.drafts.take(event);
      if (event.type === 'turn.ended' || event.type === 'run.suspended') this.#releaseIfIdle(event.runId ?? '');
    });
    if (!settings.recover) return;
    system.recover(definitions).catch((error) => this.warn('Unfinished runs could not be resumed.', error));
  }

  warn(text: string, error: unknown): void {
    this.runs.env.warn(text, error);
  }

  folder(id: string): Folder {
    return new Folder(this.dir, id);
  }

  /** One at a time for each key, so that a limit cannot be passed between its check and the write. */
  async inTurn<Value>(key: string, work: () => Promise<Value>): Promise<Value> {
    const lane = this.#lanes.get(key) ?? { limit: pLimit(1), users: 0 };
    this.#lanes.set(key, lane);
    lane.users++;
    try {
      return await lane.limit(work);
    } finally {
      if (--lane.users === 0) this.#lanes.delete(key);
    }
  }

  inLine(key: string): number {
    return this.#lanes.get(key)?.users ?? 0;
  }

  /** Counts the conversation against its owner until it has no more to do here. Call it in the conversation's turn. */
  async whileBusy<Value>(ref: RunRef & { owner: string }, tell: () => Promise<Value>): Promise<Value> {
    if (!this.#busy.has(ref.id)) this.#conversations.refuseIfFull(ref.owner);
    const busy = this.#busy.get(ref.id) ?? { ref, telling: true, release: this.#conversations.take(ref.owner) };
    this.#busy.set(ref.id, Object.assign(busy, { telling: true }));
    try {
      return await tell();
    } finally {
      busy.telling = false;
      this.#releaseIfIdle(ref.id);
    }
  }

  #releaseIfIdle(id: string): void {
    const busy = this.#busy.get(id);
    if (!busy || busy.telling || this.runs.turnsOf(busy.ref)?.open) return;
    this.#busy.delete(id);
    busy.release();
  }
}
