import type { Wait } from '../api/events.ts';
import { digest, printed } from '../base/json.ts';
import type { Private } from '../journal/entries.ts';
import { type Entry, type Intent, isEffectEnd, isIntent, type StoredResult } from '../journal/entries.ts';

/** What some code asks the runtime for. */
export interface Asked {
  /** An effect's key, a wait's id or a turn's reply id. */
  readonly id: string;
  /** For people. */
  readonly name: string;
  /** Set if the id depends on a text that may differ the next time: what else must be the same. */
  readonly label?: string;
  /** A digest of the schema that was asked for. */
  readonly schema?: string;
}

/** A request as the journal has it. */
export interface Recorded extends Asked {
  readonly cursor: number;
  /** The key of the code that asked. Without it, nobody has to ask again. */
  readonly parent?: string;
  /** The cursor of the last result that this code's task had been given by then. Format 1 does not have it. */
  readonly after?: number;
  readonly wait?: Wait;
  readonly task?: Private['task'];
  /** A hook asked for it before its tool ran. */
  readonly ofHook?: boolean;
  /** It was begun as an effect that is not idempotent. */
  readonly once?: boolean;
  /** Format 1 stored it. */
  readonly legacy: boolean;
  /** Whether the run stops if its code does not ask for it again. */
  required: boolean;
  /** `started` means that the outcome is in doubt, and `retry` that a person wants it run again. */
  state: 'started' | 'paused' | 'retry' | StoredResult;
  /** The cursor of its result, or of its being abandoned. */
  endedAt?: number;
}

export const waitId = (seed: string, key: string): string => digest(`${seed}/${key}`);
export const labelOf = (label: object): string =>
  JSON.stringify(
    Object.entries(label)
      .filter(([, part]) => part)
      .sort(),
  );
export const schemaDigest = (schema: object | undefined): string => (schema ? digest(JSON.stringify(schema)) : '');
export const inputDigest = (input: unknown): string => digest(JSON.stringify(printed(input) ?? null));
export const isWithin = (key: string | undefined, outer: string): boolean => `${key}/`.startsWith(`${outer}/`);

/** Format 1 gave the code of a tool with a timeout a key of its own. */
export const TIMED = '/timed#0';

/** Format 1 has no `callId`. */
export const isApproval = ({ name, callId, data }: Wait): boolean =>
  callId !== undefined || (name === 'approval' && Object.keys(Object(data)).join() === 'tool,arguments');

/** Within a tool call: whether the tool's own code asked for it. */
export const isOfTool = ({ ofHook, wait }: Recorded): boolean => !ofHook && !(wait && isApproval(wait));

/** All that the unfinished turns of a run, and its own chart, have asked for. */
export class RecordedWork {
  readonly #seed: string;
  readonly #byId = new Map<string, Recorded>();
  readonly #byTurn = new Map<string | undefined, Recorded[]>();
  /** The turns of the actions and effects under way, by key, to find who asked where format 1 does not say. */
  readonly #running = new Map<string, string | undefined>();
  #legacy: boolean;

  /** `entries` are without those that were voided. */
  constructor(entries: readonly Entry[], seed: string, version: number) {
    this.#seed = seed;
    this.#legacy = version < 2;
    for (const entry of entries) this.#apply(entry);
  }

  get(id: string): Recorded | undefined {
    return this.#byId.get(id);
  }

  /** With no id, what the workflow's own chart has asked for. */
  of(replyId: string | undefined): readonly Recorded[] {
    return this.#byTurn.get(replyId) ?? [];
  }

  #apply(entry: Entry): void {
    const { cursor, private: hidden } = entry;
    if ((hidden?.version ?? 1) > 1) this.#legacy = false;
    if (hidden?.force) for (const item of this.#byId.values()) item.required = false;
    if (this.#legacy && 'key' in entry) {
      if (entry.type.endsWith('.started')) this.#running.set(entry.key, entry.replyId);
      if (entry.type.endsWith('.ended')) this.#running.delete(entry.key);
    }
    if (isIntent(entry)) this.#begin(entry);
    else if (isEffectEnd(entry)) {
      // A reply that `resume` kept has lost its intent.
      const item = this.get(entry.key) ?? this.#add(entry, { id: entry.key, name: entry.type, required: false });
      if (entry.type === 'model.ended') item.required = !item.legacy && item.parent !== undefined;
      end(item, cursor, hidden?.result);
    } else if (entry.type === 'note.paused' || entry.type === 'note.unpaused' || entry.type === 'note.retry') {
      const state = { 'note.paused': 'paused', 'note.unpaused': 'started', 'note.retry': 'retry' } as const;
      Object.assign(this.get(entry.key) ?? {}, { state: state[entry.type] });
    } else if (entry.type === 'note.ran') {
      end(this.#add(entry, { id: entry.key, name: entry.type, required: false }), cursor, entry.result);
    } else if (entry.type === 'note.broadcast') {
      this.#add(entry, { id: entry.messageId, name: `the broadcast in "${entry.hub}"`, parent: entry.by });
    } else if (entry.type === 'wait.opened') this.#open(entry);
    else if (entry.type === 'wait.closed') end(this.get(entry.waitId), cursor, hidden?.result);
    else if (entry.type === 'turn.queued') this.#queue(entry);
    else if (entry.type === 'turn.ended') {
      const asked = this.get(entry.replyId as string);
      if (asked?.label?.startsWith('ask ')) end(asked, cursor, { value: undefined });
      for (const { id } of this.of(entry.replyId)) this.#byId.delete(id);
      this.#byTurn.delete(entry.replyId);
    }
  }

  #add(
    { cursor, replyId }: Pick<Entry, 'cursor' | 'replyId'>,
    given: Omit<Recorded, 'cursor' | 'legacy' | 'state' | 'required'> & { required?: boolean },
  ): Recorded {
    const item: Recorded = { required: true, ...given, cursor, legacy: this.#legacy, state: 'started' };
    this.#byId.set(item.id, item);
    if (!this.#byTurn.get(replyId)?.push(item)) this.#byTurn.set(replyId, [item]);
    return item;
  }

  #begin(entry: Intent): void {
    const { key: id, type } = entry;
    const { ofHook, once } = entry.private ?? {};
    const known = this.get(id);
    if (known) return void Object.assign(known, { state: 'started', endedAt: undefined });
    const parentOf = (own: string): string => id.slice(0, id.lastIndexOf(`/${own}`));
    if (type === 'model.started') {
      const { after, schema = this.#legacy ? undefined : '' } = entry.private ?? {};
      const call = { name: `the model call of ${entry.label.action}`, label: labelOf(entry.label), schema, after };
      // One that is not finished can be sent again.
      this.#add(entry, { id, ...call, parent: parentOf('model:'), ofHook, required: false });
    } else if (type === 'tool.started') {
      this.#add(entry, { id, name: `the tool "${entry.call.name}"`, parent: parentOf(`tool:${entry.call.id}#`), once });
    } else
      this.#add(entry, { id, name: `the step "${entry.name}"`, parent: parentOf(`step:${entry.name}#`), ofHook, once });
  }

  #open(entry: Entry & { type: 'wait.opened' }): void {
    const { wait, private: hidden } = entry;
    const { id, name } = wait;
    const known = this.get(id);
    if (known) return void Object.assign(known, { wait, endedAt: undefined });
    const parent = this.#legacy ? this.#askerOf(wait) : hidden?.by;
    // A hook may now refuse the call, or the tool may be gone.
    this.#add(entry, {
      id,
      name: `the wait "${name}"`,
      wait,
      parent,
      ofHook: hidden?.ofHook,
      task: hidden?.task,
      required: !isApproval(wait),
    });
  }

  /** Format 1 has only a hash of the key. */
  #askerOf({ id, name, replyId }: Wait): string | undefined {
    const keys = [...this.#running].flatMap(([key, turn]) => (turn === replyId ? [key, key + TIMED] : []));
    for (let occurrence = 0; occurrence <= this.of(replyId).length; occurrence++) {
      const found = keys.find((key) => waitId(this.#seed, `${key}/wait:${name}#${occurrence}`) === id);
      if (found) return found;
    }
    return undefined;
  }

  #queue({
    cursor,
    askedBy,
    role,
    roleId = '',
    replyId: id = '',
    private: hidden,
  }: Entry & { type: 'turn.queued' }): void {
    // Format 1 does not say who streamed or told a child, but a child's id begins with the key of its spawner.
    const spawner = this.#legacy && roleId.includes('/') ? roleId.slice(0, roleId.lastIndexOf('/')) : undefined;
    const guessed = spawner && { key: spawner, replyId: this.#running.get(spawner.replace(TIMED, '')) };
    const asker = askedBy ?? hidden?.toldBy ?? guessed;
    // A handle that has outlived its action is gone after a resume.
    if (!asker || asker.key.endsWith(`/${asker.replyId}`)) return;
    const verb = hidden?.asked ? 'ask' : 'tell';
    const [label, parent] = [`${verb} ${roleId}`, asker.key];
    const isOrphan = asker === guessed || (this.#legacy && this.of(asker.replyId).some((old) => old.label === label));
    const asked = {
      id,
      name: `the ${verb} of ${role}`,
      label,
      schema: schemaDigest(hidden?.output),
      after: hidden?.after,
    };
    this.#add({ cursor, replyId: asker.replyId }, { ...asked, parent, required: !isOrphan });
  }
}

/** With no result it was abandoned. */
function end(item: Recorded | undefined, cursor: number, result: StoredResult | undefined): void {
  if (item) Object.assign(item, { endedAt: cursor }, result ? { state: result } : { required: false });
}
