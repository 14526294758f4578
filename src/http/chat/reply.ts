import type { Attachment, Json } from '../../../machines/message.ts';
import { untagged } from '../../roles/agent/untag.ts';
import type { EventOf, SystemEvent, Wait } from '../../runtime/api/events.ts';
import { digest } from '../../runtime/base/json.ts';
import type { Entry } from '../../runtime/journal/entries.ts';
import type { Shown } from '../shown.ts';

export interface Failure {
  readonly code: string;
  readonly message: string;
}

/** A round is one answer of the model, with the tools that it called. */
type InRound<Fields> = Readonly<Fields & { id: string; round: number }>;

/** `retracted` text was streamed, and is no part of the reply: the call was tried again, or a hook changed it. */
export type TextPart = InRound<{
  type: 'text';
  text: string;
  from?: string;
  state: 'streaming' | 'done' | 'retracted';
}>;
export type CallPart = InRound<{
  type: 'call';
  name: string;
  input: unknown;
  /** The id of the wait, if it is one that the caller may answer. */
  approvalId?: string;
  outcome?: { readonly output: string | null } | { readonly error: Failure };
}>;
export type WaitPart = InRound<{
  type: 'wait';
  wait: Wait;
  mayAnswer: boolean;
  state: 'open' | 'answered' | 'closed';
  /** The id of the call that it approves. */
  approves?: string;
}>;
export type Part = TextPart | CallPart | WaitPart | InRound<{ type: 'file'; file: Attachment }>;

/** A part, and what it was when changes were last taken. */
export type Change = readonly [part: Part, before: Part | undefined];

export interface Viewer {
  readonly shown: Shown;
  mayAnswer(wait: Wait): boolean;
  isInTime(wait: Wait): boolean;
  callOf(wait: Wait): Started | undefined;
}

type Started = EventOf<'tool.started'>;

/** One turn as a chat shows it. Every protocol is written from this, whether it streams the turn or gives its history. */
export class Reply {
  readonly id: string;
  status: 'queued' | 'running' | EventOf<'turn.ended'>['status'] = 'queued';
  /** Who speaks, which a hand-off changes. */
  from: string | undefined;
  data: Json | undefined;
  capped: 'rounds' | 'tokens' | undefined;
  error: Failure | undefined;
  readonly #viewer: Viewer;
  readonly #parts = new Map<string, Part>();
  readonly #changed = new Map<string, Part | undefined>();
  /** The keys of the turn's own tool calls that are under way. */
  readonly #calls = new Set<string>();
  #round = 0;
  #roundHasCalls = false;
  #draft: { readonly key: string; readonly id: string } | undefined;
  /** Set from a model's answer to its first tool call: what it said. Empty in a system with no store. */
  #preamble: string | undefined;

  constructor(id: string, viewer: Viewer) {
    this.id = id;
    this.#viewer = viewer;
  }

  get parts(): Part[] {
    return [...this.#parts.values()].filter((part) => !isRetracted(part));
  }

  get ended(): boolean {
    return this.status !== 'queued' && this.status !== 'running';
  }

  get waits(): WaitPart[] {
    return [...this.#parts.values()].filter((part): part is WaitPart => part.type === 'wait' && part.state === 'open');
  }

  /** It asks something of this caller, and no other tool is still running. */
  get asksCaller(): boolean {
    const waits = this.waits.filter(({ wait }) => this.#viewer.isInTime(wait));
    return waits.some(({ mayAnswer }) => mayAnswer) && waits.length >= this.#calls.size;
  }

  /** Since the last call, in the order of the parts. */
  takeChanges(): Change[] {
    const changes = [...this.#parts.values()]
      .filter((part) => this.#changed.has(part.id))
      .map((part): Change => [part, this.#changed.get(part.id)]);
    this.#changed.clear();
    return changes.filter(([part, before]) => before || !isRetracted(part));
  }

  /** Give it the turn's own events, and while it is under way all others too. */
  take(event: Entry | SystemEvent): void {
    const isOwn = event.replyId === this.id;
    // What a tool asks of a model is the inside of that tool.
    const speaks = isOwn && this.#calls.size === 0;
    if (event.type === 'turn.started' && isOwn) this.status = 'running';
    else if (event.type === 'model.started' && speaks) this.from = event.label.role;
    else if (event.type === 'model.text' && speaks) this.#write(event);
    else if (event.type === 'model.retry' && event.key === this.#draft?.key) this.#settle('');
    else if (event.type === 'model.ended' && speaks) this.#preamble = textOf(event);
    else if (event.type === 'tool.started' && isOwn) this.#startCall(event);
    else if (event.type === 'tool.ended') this.#endCall(event);
    else if (event.type === 'wait.opened') this.#openWait(event.wait);
    else if (event.type === 'wait.closed') this.#closeWait(event.waitId, event.answered);
    else if (event.type === 'turn.ended' && isOwn) this.#end(event);
  }

  get #draftPart(): TextPart | undefined {
    return this.#draft && (this.#parts.get(this.#draft.id) as TextPart);
  }

  #set(part: Part): void {
    if (!this.#changed.has(part.id)) this.#changed.set(part.id, this.#parts.get(part.id));
    this.#parts.set(part.id, part);
  }

  #nextRound(): number {
    if (this.#roundHasCalls && this.#calls.size === 0) {
      this.#round++;
      this.#roundHasCalls = false;
    }
    return this.#round;
  }

  #addText(text: string, state: TextPart['state']): string {
    const id = `text-${this.#parts.size}`;
    this.#set({ type: 'text', id, round: this.#nextRound(), text, state, from: this.from });
    return id;
  }

  /** The text of a new model call replaces that of the one before. Of calls in parallel, the latest is shown. */
  #write({ key, text, offset }: EventOf<'model.text'>): void {
    const draft = this.#draftPart;
    if (offset === 0) {
      this.#settle('');
      this.#draft = { key, id: this.#addText(text, 'streaming') };
    } else if (draft && key === this.#draft?.key) this.#set({ ...draft, text: draft.text + text });
  }

  /** This is what was really said. */
  #settle(text: string): void {
    const draft = this.#draftPart;
    this.#draft = undefined;
    if (draft && text && (text.startsWith(draft.text) || text.trim() === draft.text.trim())) {
      this.#set({ ...draft, text: text.startsWith(draft.text) ? text : draft.text, state: 'done' });
      return;
    }
    if (draft) this.#set({ ...draft, state: 'retracted' });
    if (text) this.#addText(text, 'done');
  }

  #startCall(event: Started): void {
    // After a restart, a call that may be repeated starts again under its key.
    if (!this.#parts.has(callId(event.key))) {
      if (this.#preamble !== undefined) {
        this.#nextRound();
        this.#settle(this.#preamble || (this.#draftPart?.text ?? ''));
      }
      this.#preamble = undefined;
      this.#set(this.#callPart(event));
      this.#roundHasCalls = true;
    }
    this.#calls.add(event.key);
  }

  #callPart({ key, call }: Started): CallPart {
    const input = this.#viewer.shown.showsTools ? call.arguments : {};
    return { type: 'call', id: callId(key), round: this.#round, name: call.name, input };
  }

  #endCall({ key, result, error }: EventOf<'tool.ended'>): void {
    const { shown } = this.#viewer;
    const part = this.#parts.get(callId(key));
    this.#calls.delete(key);
    if (part?.type !== 'call') return;
    this.#set({
      ...part,
      outcome: error ? { error: shown.error(error) } : { output: (shown.showsTools && result) || null },
    });
  }

  #openWait(wait: Wait): void {
    const mayAnswer = this.#viewer.mayAnswer(wait);
    const started = wait.name === 'approval' && 'tool' in Object(wait.data) ? this.#viewer.callOf(wait) : undefined;
    this.#settle('');
    if (started) {
      const part = (this.#parts.get(callId(started.key)) as CallPart | undefined) ?? this.#helpersCall(started);
      // Nobody can approve what they cannot see.
      this.#set({ ...part, input: Object(wait.data).arguments, approvalId: mayAnswer ? wait.id : undefined });
    }
    const approves = started && callId(started.key);
    this.#set({ type: 'wait', id: wait.id, round: this.#round, wait, mayAnswer, state: 'open', approves });
  }

  /** Shown only when it needs approval, in its own round: useChat sends none while its round has a running call. */
  #helpersCall(started: Started): CallPart {
    if ([...this.#calls].some((key) => this.#parts.get(callId(key))?.round === this.#round)) this.#round++;
    return this.#callPart(started);
  }

  #closeWait(id: string, answered: boolean): void {
    const part = this.#parts.get(id);
    if (part?.type === 'wait') this.#set({ ...part, state: answered ? 'answered' : 'closed' });
  }

  #end(event: EventOf<'turn.ended'>): void {
    const reply = 'reply' in event ? event.reply : undefined;
    this.from = reply?.from ?? this.from;
    this.#calls.clear();
    for (const part of this.#parts.values()) {
      if (part.type === 'call' && !part.outcome) this.#set({ ...part, outcome: { error: CUT_SHORT } });
      if (part.type === 'wait' && part.state === 'open') this.#closeWait(part.id, false);
    }
    // Interrupted among its tools, a turn replies with what it had said before them.
    const said = this.#draft ? undefined : this.parts.findLast((part) => part.type === 'text')?.text;
    this.#settle(reply && !(reply.interrupted && reply.content === said) ? reply.content : '');
    for (const [index, file] of (reply?.files ?? []).entries()) {
      this.#set({ type: 'file', id: `file-${index}`, round: this.#nextRound(), file });
    }
    this.status = event.status;
    this.data = reply?.data;
    this.capped = reply?.capped;
    this.error = 'error' in event ? this.#viewer.shown.error(event.error) : undefined;
  }
}

const CUT_SHORT: Failure = { code: 'cancelled', message: 'The turn ended before this call did.' };

export const isRetracted = (part: Part): boolean => part.type === 'text' && part.state === 'retracted';

/** Not the model's own id, which some servers use again in each round. */
const callId = (key: string): string => `call-${digest(key)}`;

function textOf(ended: Entry | SystemEvent): string {
  const { text } = Object(Object((ended as Entry).private?.result).value);
  return typeof text === 'string' ? untagged(text) : '';
}
