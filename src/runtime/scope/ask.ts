import type { z } from 'zod';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { CancelledError, OutputError, type RolechartError, reviveError, UsageError } from '../api/errors.ts';
import type { EventOf, TurnOutcome } from '../api/events.ts';
import type { AskOptions } from '../api/roles.ts';
import { calledOff, onAbort } from '../base/async.ts';
import { digest, toJson } from '../base/json.ts';
import { parseLeniently } from '../base/json-schema.ts';
import { hasOwnId, toMessage } from '../base/message.ts';
import { checkKeys, describeIssues, jsonSchemaOf } from '../base/validate.ts';
import type { Invocation } from '../core/invocation.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import { type Replied, Turn, type TurnRequest } from '../core/turn.ts';
import { type Entry, eventOf } from '../journal/entries.ts';
import { schemaDigest } from '../replay/recorded.ts';

const ASK_OPTIONS = ['signal', 'output', 'context', 'hubs'] as const;

/** The parts of a turn that an asker's options give, checked. */
export function checkOptions(options: AskOptions | undefined): Pick<TurnRequest, 'context' | 'output' | 'hubs'> {
  if (options === undefined) return {};
  checkKeys(options, ASK_OPTIONS, 'A turn');
  const { signal, context, output, hubs } = options;
  const refuse = (text: string): UsageError => new UsageError('invalid_argument', text);
  if (signal && typeof signal.addEventListener !== 'function') throw refuse('`signal` must be an AbortSignal.');
  if (hubs && !Array.isArray(hubs)) throw refuse('`hubs` must be a list.');
  if (signal?.aborted) throw calledOff(signal);
  if (output !== undefined && typeof output?.safeParse !== 'function') throw refuse('`output` must be a zod schema.');
  if (output) jsonSchemaOf(output);
  return { context: toJson(context, 'The context'), output, hubs };
}

/** Who wants a turn, and how. */
export interface Caller extends Partial<Pick<TurnRequest, 'replyId' | 'context' | 'events'>> {
  /** Whether it waits for the reply. */
  readonly asked: boolean;
  /** The role's or workflow's code that calls. After a resume, that code finds the turn that it began. */
  readonly code?: Invocation;
  /** The same `replyId` may come again, and then queues nothing. */
  readonly once?: boolean;
  readonly after?: number;
}

/** In a stored run, gives the caller with the id of the turn that its code began before a resume, or will find after one. */
export function claimTurn<Given extends Caller>(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions | undefined,
  caller: Given,
): Given | Promise<Given> {
  const { code, asked } = caller;
  if (code?.session.recorder.kind !== 'durable') return caller;
  code.throwIfEnded();
  const { claims } = code.session;
  const verb = asked ? 'ask' : 'tell';
  const nextId = (): string => stableId(code, `${verb}:${instance.id}`, input) as string;
  let id = caller.replyId ?? nextId();
  while (!caller.replyId && claims?.adopted.has(id)) id = nextId();
  const { after } = code.sequencer;
  const withId = (replyId: string): Given | Promise<Given> => {
    const placed = { ...caller, replyId, after };
    return (claims?.work.get(replyId) ? undefined : code.confirmed())?.then(() => placed) ?? placed;
  };
  if (!claims || claims.live) return withId(id);
  const { output } = checkOptions(options);
  const likeness = { label: `${verb} ${instance.id}`, schema: schemaDigest(output && jsonSchemaOf(output)) };
  return (claims.claim(code, { id, name: `the ${verb} of ${instance.name}`, ...likeness }) as Promise<string>).then(
    withId,
  );
}

/** The one way to a turn, for `ask`, `stream` and `tell`. Gives the turn, or what is known of it if it has ended. */
export function submit(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions | undefined,
  { asked, code, once, events, replyId, after, ...caller }: Caller,
): Turn | { readonly replyId: string; readonly ended?: TurnOutcome } {
  const { mailbox, session } = instance;
  const sender = asked ? code?.turn?.instance : undefined;
  const { context = caller.context ?? code?.context, output, hubs } = checkOptions(options);
  code?.throwIfEnded();
  let turn = replyId !== undefined && (code || once) ? mailbox.recall(replyId) : undefined;
  if (turn instanceof Turn) Object.assign(turn, asked && { output, events });
  else if (turn || (once && mailbox.knows(replyId as string))) return { replyId: replyId as string, ended: turn };
  else {
    const message = toMessage(input, session.env.newId);
    const stranger = hubs?.find(
      (hub) => typeof hub === 'string' && ![...(instance.hubs ?? [])].some(({ name }) => name === hub),
    );
    if (stranger) throw new UsageError('invalid_argument', `${instance.name} is in no hub named "${stranger}".`);
    if (sender) refuseCycle(sender, instance);
    instance.throwIfStopped();
    mailbox.throwIfRefusing();
    const by = code && { key: code.key, role: code.turn?.instance.name, replyId: code.turn?.replyId };
    const [askedBy, recorded] = asked ? [by, { after }] : [undefined, { after, toldBy: by }];
    const id = replyId ?? session.env.newId();
    turn = instance.enqueue({ replyId: id, message, asked, context, output, hubs, sender, askedBy, recorded, events });
    if (once) mailbox.keep(id);
  }
  const queued = turn;
  if (options?.signal) queued.onEnded(onAbort(options.signal, (error) => queued.abort(error)));
  return queued;
}

export interface Asking extends Omit<Caller, 'asked'> {
  readonly onQueued?: (turn: Turn) => void;
  /** Leaves the reply's data as JSON, though there is an `output`. */
  readonly raw?: boolean;
}

/** Resolves with the reply. The turn ends with the code that asked for it. */
export function askRoleInstance(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions | undefined,
  asking: Asking = {},
): Promise<Message> {
  try {
    const caller = claimTurn(instance, input, options, { ...asking, asked: true });
    const ask = (claimed: Asking & Caller): Promise<Message> => askTurn(instance, input, options, claimed);
    return caller instanceof Promise ? caller.then(ask) : ask(caller);
  } catch (error) {
    return Promise.reject(error);
  }
}

function askTurn(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions | undefined,
  caller: Asking & Caller,
): Promise<Message> {
  const { code, events } = caller;
  const output = caller.raw ? undefined : options?.output;
  const turn = submit(instance, input, options, caller);
  if (!(turn instanceof Turn)) {
    const ended = eventOf(turn.ended as Entry) as EventOf<'turn.ended'>;
    const { runId, role, roleId, replyId, at } = ended;
    // The pieces of its text are not stored, so a stream that is heard again gets it whole.
    const text = 'reply' in ended && ended.reply.content;
    if (text)
      events?.next({ type: 'model.text', key: turn.replyId, text, offset: 0, runId, role, roleId, replyId, at });
    events?.next(ended);
    return Promise.resolve(replyIn(ended, output));
  }
  caller.onQueued?.(turn);
  if (!code) return replyOf(turn, output);
  turn.asker = code;
  const sender = code.turn?.instance;
  if (sender) sender.awaited = (sender.awaited ?? new Set()).add(turn);
  turn.onEnded((result) => {
    sender?.awaited?.delete(turn);
    if ('error' in result) return;
    instance.session.env.inspection?.passed('REPLY', result.value.reply, instance.chart.actor, sender?.chart.actor);
  });
  code.throwIfEnded();
  const cancel = (reason: RolechartError): void =>
    turn.abort(
      reason.code === 'cancelled' ? reason : new CancelledError('cancelled', 'The turn that asked has ended.'),
    );
  return code.park(replyOf(turn, output), cancel).finally(() => code.turnOf(turn.endedAt));
}

/** The same for the same message id, which is how a message is queued once. */
export const replyIdFor = (owner: string, input: MessageInput): string | undefined =>
  hasOwnId(input) ? digest(`${owner}/${(input as Message).id}`) : undefined;

/** In a stored run, an id for what this code starts that is the same when the code runs again. */
export function stableId(invocation: Invocation, name: string, input: MessageInput): string | undefined {
  const { run, recorder } = invocation.session;
  if (recorder.kind !== 'durable') return undefined;
  const content = typeof input === 'string' ? input : String(input?.content);
  return digest(`${run?.seed}/${invocation.nextKey(`${name}:${digest(content)}`)}`);
}

/** The reply with its data as the schema gives it. Code that was promised typed data must not go on without it. */
export function typedReply(reply: Message, output: z.ZodType | undefined): Message {
  if (!output) return reply;
  const { from, interrupted } = reply;
  const { data, error } = parseLeniently(output, reply.data).result;
  if (!error) return Object.freeze({ ...reply, data: data as Message['data'] });
  throw interrupted
    ? new CancelledError('interrupted', `${from} was interrupted before it had the data that was asked for.`)
    : new OutputError('invalid_output', `The data from ${from} is not valid. ${describeIssues(error)}`);
}

export function replyIn(outcome: TurnOutcome, output: z.ZodType | undefined): Message {
  if ('reply' in outcome) return typedReply(outcome.reply, output);
  throw reviveError(outcome.error);
}

const replyOf = (turn: Turn, output: z.ZodType | undefined): Promise<Message> =>
  new Promise<Replied>((resolve, reject) =>
    turn.onEnded((result) => ('error' in result ? reject(result.error) : resolve(result.value))),
  ).then(({ reply }) => typedReply(reply, output));

function refuseCycle(asker: RoleInstance, asked: RoleInstance): void {
  const cameFrom = new Map<RoleInstance, RoleInstance | undefined>([[asked, undefined]]);
  for (const instance of cameFrom.keys()) {
    for (const { instance: next } of instance.awaited ?? []) if (!cameFrom.has(next)) cameFrom.set(next, instance);
  }
  if (!cameFrom.has(asker)) return;
  const cycle: string[] = [];
  for (let at: RoleInstance | undefined = asker; at; at = cameFrom.get(at)) cycle.unshift(at.name);
  throw new UsageError('deadlock', `These roles would wait for each other: ${[asker.name, ...cycle].join(' → ')}.`);
}
