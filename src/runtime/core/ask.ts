import type { z } from 'zod';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { CancelledError, OutputError, type RolechartError, reviveError, UsageError } from '../api/errors.ts';
import type { SystemEvent, TurnOutcome } from '../api/events.ts';
import type { AskOptions } from '../api/roles.ts';
import { calledOff, onAbort } from '../base/async.ts';
import { digest, toJson } from '../base/json.ts';
import { parseLeniently } from '../base/json-schema.ts';
import { hasOwnId, toMessage } from '../base/message.ts';
import { checkKeys, describeIssues, jsonSchemaOf } from '../base/validate.ts';
import { type Entry, eventOf } from '../journal/entries.ts';
import type { Invocation } from './invocation.ts';
import type { RoleInstance } from './role-instance.ts';
import { type Replied, Turn, type TurnRequest } from './turn.ts';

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
}

/** The one way to a turn, for `ask`, `stream` and `tell`. Gives the turn, or what is known of it if it has ended. */
export function submit(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions | undefined,
  { asked, code, once, events, ...caller }: Caller,
): Turn | { readonly replyId: string; readonly ended?: TurnOutcome } {
  const { mailbox, session } = instance;
  const sender = asked ? code?.turn?.instance : undefined;
  const { context = caller.context ?? code?.context, output, hubs } = checkOptions(options);
  code?.throwIfEnded();
  const replyId = caller.replyId ?? (code && stableId(code, `${asked ? 'ask' : 'tell'}:${instance.id}`, input));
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
    const askedBy = asked && code ? { key: code.key, role: sender?.name, replyId: code.turn?.replyId } : undefined;
    const id = replyId ?? session.env.newId();
    turn = instance.enqueue({ replyId: id, message, asked, context, output, hubs, sender, askedBy, events });
    if (once) mailbox.keep(id);
  }
  const queued = turn;
  if (options?.signal) queued.onEnded(onAbort(options.signal, (error) => queued.abort(error)));
  return queued;
}

/** Resolves with the reply. The turn ends with the code that asked for it. */
export function askRoleInstance(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions | undefined,
  caller: Omit<Caller, 'asked'> & {
    readonly onQueued?: (turn: Turn) => void;
    /** Leaves the reply's data as JSON, though there is an `output`. */
    readonly raw?: boolean;
  } = {},
): Promise<Message> {
  return new Promise((resolve, reject) => {
    const { code, events } = caller;
    const output = caller.raw ? undefined : options?.output;
    const turn = submit(instance, input, options, { ...caller, asked: true });
    if (!(turn instanceof Turn)) {
      events?.next(eventOf(turn.ended as Entry) as SystemEvent);
      return resolve(replyIn(turn.ended as TurnOutcome, output));
    }
    caller.onQueued?.(turn);
    if (!code) return resolve(replyOf(turn, output));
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
    code.park(replyOf(turn, output), cancel).then(resolve, reject);
  });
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
