import type { Message } from '../../../../machines/message.ts';
import type { ErrorRecord } from '../../../runtime/api/errors.ts';
import type { ShownEvent, Status } from '../protocol.ts';
import { outcomeOf, type Problem, Tally } from '../tally.ts';
import { isOpen, latestBy, type Moment, NEVER, type Stretch } from './moments.ts';

export type Shown<Type extends ShownEvent['type']> = ShownEvent & { readonly type: Type };

export interface Actor extends Stretch {
  readonly kind: 'run' | 'role' | 'chart';
  readonly path: string;
  readonly role?: string;
  readonly parent?: Actor;
  readonly depth: number;
  name: string;
  readonly children: Actor[];
  readonly states: (Moment & { readonly event: Shown<'state'> })[];
  readonly turns: Span[];
  firstError?: number;
}

/** A row of the timeline. */
export interface Span extends Stretch {
  readonly kind: 'turn' | 'model' | 'tool' | 'step' | 'wait';
  readonly name: string;
  readonly detail?: string;
  readonly actor: Actor;
  readonly started: ShownEvent;
  ended?: ShownEvent;
  outcome?: 'done' | 'failed' | 'cancelled' | 'refused' | 'interrupted';
  error?: ErrorRecord;
  /** Of a turn. */
  message?: Message;
  readonly inner: Span[];
  /** A model's text so far. */
  readonly texts: (Moment & { readonly text: string })[];
}

type LineBody =
  | { readonly kind: 'message'; readonly message: Message; readonly to: readonly string[] }
  | { readonly kind: 'note'; readonly text: string; readonly data?: unknown; readonly isWarning?: true }
  | { readonly kind: 'error'; readonly error: ErrorRecord; readonly span?: Span; stack?: string }
  | { readonly kind: 'wait'; readonly span: Span }
  | { readonly kind: 'output'; readonly value: unknown };

/** An entry of the messages. */
export type Line = LineBody & Stretch & { readonly at: number; readonly role?: string };

export type ErrorLine = Line & { readonly kind: 'error' };

type Standing = Moment & Pick<Tally, 'status' | 'turns' | 'tokens' | 'usd' | 'errors'>;

const WORKFLOW = '/';
const COLORS = 8;

/** What is invoked with no id has one such as `0.order.paying`, of which the state says enough. */
const plainId = (id: string): string => id.replace(/^\d+\.[^.]+\./, '');

/** One run, one conversation, or the roles that were spawned outside any. It reads each event once. */
export class Story {
  /** So many came before `events`, and are no longer kept. */
  readonly dropped: number;
  readonly events: ShownEvent[] = [];
  /** By path. The workflow's chart stands for the run. */
  readonly actors = new Map<string, Actor>();
  readonly root = this.#addActor(WORKFLOW, { kind: 'run', name: '', since: 0 });
  readonly standings: Standing[] = [];
  readonly lines: Line[] = [];
  /** Turns, and what the workflow's own chart does. */
  readonly outer: Span[] = [];
  readonly spans: Span[] = [];
  readonly calls: Span[] = [];
  readonly errors: ErrorLine[] = [];
  readonly pictures = new Set<string>();
  readonly #tally = new Tally();
  /** By reply id, key or wait id. */
  readonly #open = new Map<string | undefined, Span>();
  readonly #queued = new Map<string | undefined, Message>();
  readonly #charts = new Map<Span, Set<Actor>>();
  readonly #said = new Set<string>();
  readonly #colors = new Map<string | undefined, number>();

  constructor(dropped = 0) {
    this.dropped = dropped;
  }

  get start(): number {
    return this.events[0]?.at ?? 0;
  }

  get kind(): Tally['kind'] {
    return this.#tally.kind;
  }

  statusAt(position: number): Status | undefined {
    return latestBy(this.standings, position)?.status;
  }

  colorOf(role: string | undefined): number | undefined {
    return this.#colors.get(role);
  }

  /** Whose turn is the newest of those under way, or else whoever worked last. */
  focus(position: number): Actor {
    const span = this.outer.findLast((each) => isOpen(each, position)) ?? latestBy(this.outer, position);
    const isWorkflow = this.root.states.length > 0 && !(span && isOpen(span, position));
    return isWorkflow || !span ? this.root : span.actor;
  }

  add(event: ShownEvent): void {
    const since = this.events.push(event) - 1;
    const actor = this.#actorOf(event, since);
    const problem = this.#tally.add(event);
    const span = this.#track(event, since, actor);
    const { name, status, turns, tokens, usd, errors } = this.#tally;
    this.root.name = name;
    this.standings.push({ since, status, turns, tokens, usd, errors });
    this.#tell(event, since, span);
    if (problem) this.#fail(problem, event, since, span);
    if (problem) actor.firstError ??= since;
    if (event.type === 'state') this.#step(event, since);
    if (event.type === 'role.stopped' && actor.parent !== this.root) actor.until = since;
  }

  /** Returns the span that the event begins or ends, or else its turn. A suspension ends none: they go on after it. */
  #track(event: ShownEvent, since: number, actor: Actor): Span | undefined {
    const { replyId } = event;
    const begin = (id: string | undefined, kind: Span['kind'], name = '', detail?: string): Span => {
      const known = this.#open.get(id);
      // The same call again, after a resume.
      known?.texts.push({ since, text: '' });
      if (known) return known;
      // Also when its start was dropped, or its end was taken back.
      const turn = kind === 'turn' || replyId === undefined ? undefined : begin(replyId, 'turn', event.role);
      const span: Span = { kind, name, detail, actor, started: event, since, until: NEVER, inner: [], texts: [] };
      this.#open.set(id, span);
      for (const list of [this.spans, turn?.inner ?? this.outer]) list.push(span);
      if (kind === 'model') this.calls.push(span);
      if (kind === 'turn') actor.turns.push(Object.assign(span, { message: this.#queued.get(replyId) }));
      return span;
    };
    switch (event.type) {
      case 'turn.queued':
        this.#queued.set(replyId, event.message);
        return undefined;
      case 'turn.started':
        return begin(replyId, 'turn', event.role, `on ${event.cause}`);
      case 'model.started':
        return begin(event.key, 'model', event.label.action, event.label.file);
      case 'tool.started':
        return begin(event.key, 'tool', event.call.name, JSON.stringify(event.call.arguments).slice(0, 200));
      case 'step.started':
        return begin(event.key, 'step', plainId(event.name));
      case 'wait.opened':
        return begin(event.wait.id, 'wait', event.wait.name);
      case 'model.text':
      case 'model.retry': {
        const call = this.#open.get(event.key);
        call?.texts.push({ since, text: 'text' in event ? (call.texts.at(-1)?.text ?? '') + event.text : '' });
        return call;
      }
      case 'model.ended':
      case 'tool.ended':
      case 'step.ended':
        return this.#end(event.key, event, since, event.error ? outcomeOf(event.error) : 'done');
      case 'wait.closed':
        return this.#end(event.waitId, event, since, event.answered ? 'done' : 'cancelled');
      case 'turn.ended':
        this.#queued.delete(replyId);
        return this.#end(replyId, event, since, event.status === 'replied' ? 'done' : event.status);
      case 'run.ended':
        for (const id of [...this.#open.keys()]) this.#end(id, event, since, 'cancelled');
        for (const each of this.actors.values()) {
          if (each.kind === 'chart' || each.depth > 1) each.until = Math.min(each.until, since);
        }
        return undefined;
      default:
        return replyId === undefined ? undefined : this.#open.get(replyId);
    }
  }

  #end(id: string | undefined, ended: ShownEvent, until: number, outcome: Span['outcome']): Span | undefined {
    const span = this.#open.get(id);
    if (!span) return undefined;
    this.#open.delete(id);
    Object.assign(span, { ended, until, outcome, error: 'error' in ended ? ended.error : undefined });
    if (span.kind !== 'turn') return span;
    for (const [innerId, inner] of this.#open) {
      if (inner.started.replyId === id) this.#end(innerId, ended, until, 'cancelled');
    }
    for (const chart of this.#charts.get(span) ?? []) chart.until = Math.min(chart.until, until);
    return span;
  }

  #tell(event: ShownEvent, since: number, span: Span | undefined): void {
    const add = (body: LineBody): unknown =>
      this.lines.push({ ...body, since, until: NEVER, at: event.at, role: event.role });
    const say = (message: Message, to = message.to ?? []): unknown =>
      this.#said.size < this.#said.add(message.id).size && add({ kind: 'message', message, to });
    const warn = (text: string): unknown => add({ kind: 'note', text, isWarning: true });
    const last = this.errors.at(-1);
    if (event.type === 'turn.queued') say(event.message, event.message.to ?? [event.role ?? '']);
    else if (event.type === 'message.published') say(event.message);
    else if (event.type === 'turn.ended' && 'reply' in event && !event.silent) say(event.reply);
    else if (event.type === 'progress') add({ kind: 'note', text: event.text, data: event.data });
    else if (event.type === 'wait.opened' && span?.since === since) add({ kind: 'wait', span });
    else if (event.type === 'model.retry') warn(`tries again after: ${event.error.message}`);
    else if (event.type === 'subscription.dropped') warn(`dropped an item (${event.reason}): ${event.message.content}`);
    else if (event.type === 'run.ended' && event.value !== undefined) add({ kind: 'output', value: event.value });
    else if (event.type !== 'warning') return;
    // A crash is followed by a warning, which alone has the stack.
    else if (last && this.events[since - 1]?.type === 'role.crashed') last.stack = event.stack;
    else warn(event.text === event.error.message ? event.text : `${event.text} ${event.error.message}`);
  }

  /** An error that comes again takes the place of its earlier line, and keeps where it began. */
  #fail({ error, repeats }: Problem, { at, role }: ShownEvent, since: number, span: Span | undefined): void {
    const earlier = repeats ? this.errors.at(-1) : undefined;
    if (earlier?.error.message === error.message) return;
    if (earlier) earlier.until = since;
    const line: ErrorLine = { kind: 'error', role, span, ...earlier, error, at, since, until: NEVER };
    this.lines.push(line);
    this.errors.push(line);
  }

  #step(event: Shown<'state'>, since: number): void {
    const actor = this.actors.get(event.chart) ?? this.#addChart(event, since);
    actor.states.push({ since, event });
    if (event.picture) this.pictures.add(event.picture);
    if (actor.kind !== 'chart') return;
    // A last state is worth seeing, so the chart stays for that one event.
    actor.until = event.final ? since + 1 : NEVER;
    const turn = event.replyId === undefined ? undefined : this.#open.get(event.replyId);
    if (turn) this.#charts.set(turn, (this.#charts.get(turn) ?? new Set<Actor>()).add(actor));
  }

  #addChart({ chart, role, replyId }: Shown<'state'>, since: number): Actor {
    const actor = this.#addActor(chart, { kind: 'chart', name: '', role, since });
    const own = chart.slice((actor.parent?.path.length ?? 0) + 1).replace(`${replyId}/`, '');
    actor.name = plainId(own.replace(/@\d+$/, ''));
    return actor;
  }

  #actorOf({ role, roleId, replyId }: ShownEvent, since: number): Actor {
    if (roleId === undefined || role === undefined) return (replyId && this.#open.get(replyId)?.actor) || this.root;
    if (!this.#colors.has(role)) this.#colors.set(role, this.#colors.size % COLORS);
    return this.actors.get(roleId) ?? this.#addActor(roleId, { kind: 'role', name: role, role, since });
  }

  #addActor(path: string, details: Pick<Actor, 'kind' | 'name' | 'role' | 'since'>): Actor {
    let above = path;
    do above = above.slice(0, Math.max(0, above.lastIndexOf('/')));
    while (above && !this.actors.has(above));
    const parent = this.actors.get(above) ?? this.actors.get(WORKFLOW);
    const depth = parent ? parent.depth + 1 : 0;
    const actor: Actor = { ...details, path, parent, depth, until: NEVER, children: [], states: [], turns: [] };
    this.actors.set(path, actor);
    parent?.children.push(actor);
    return actor;
  }
}
