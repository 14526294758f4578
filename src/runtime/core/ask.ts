import type { z } from 'zod';
import type { Message, MessageInput } from '../../../machines/message.ts';
import { CancelledError, OutputError, type RolechartError, reviveError, UsageError } from '../api/errors.ts';
import type { TurnOutcome } from '../api/events.ts';
import type { AskOptions } from '../api/roles.ts';
import { calledOff, onAbort } from '../base/async.ts';
import { digest, toJson } from '../base/json.ts';
import { hasOwnId, toMessage } from '../base/message.ts';
import { checkKeys, describeIssues, jsonSchemaOf } from '../base/validate.ts';
import type { Invocation } from './invocation.ts';
import type { RoleInstance } from './role-instance.ts';
import { type Settlement, Turn, type TurnRequest } from './turn.ts';

const ASK_OPTIONS = ['signal', 'output', 'context', 'hubs'] as const;

/** The parts of a turn that an asker's options give, checked. */
export function checkOptions(options: AskOptions): Pick<TurnRequest, 'context' | 'output'> {
  checkKeys(options, ASK_OPTIONS, 'A turn');
  const { signal, context, output, hubs } = options;
  if (signal && typeof signal.addEventListener !== 'function') {
    throw new UsageError('invalid_argument', '`signal` must be an AbortSignal.');
  }
  if (hubs && !Array.isArray(hubs)) throw new UsageError('invalid_argument', '`hubs` must be a list.');
  if (signal?.aborted) throw calledOff(signal);
  if (output !== undefined && typeof output?.safeParse !== 'function') {
    throw new UsageError('invalid_argument', '`output` must be a zod schema.');
  }
  if (output) jsonSchemaOf(output);
  return { context: toJson(context, 'The context'), output };
}

/** Queues a caller's turn, within the mailbox's limit. */
export function submit(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions,
  request: Pick<TurnRequest, 'asked'> & Partial<TurnRequest>,
): Turn {
  const { newId } = instance.session.env;
  const { hubs, signal } = options;
  const { context = request.context, output } = checkOptions(options);
  const message = toMessage(input, newId);
  const stranger = hubs?.find(
    (hub) => typeof hub === 'string' && ![...(instance.hubs ?? [])].some(({ name }) => name === hub),
  );
  if (stranger) throw new UsageError('invalid_argument', `${instance.name} is in no hub named "${stranger}".`);
  instance.throwIfStopped();
  instance.mailbox.throwIfRefusing();
  const turn = instance.enqueue({ ...request, replyId: request.replyId ?? newId(), message, context, output, hubs });
  if (signal) turn.onSettled(onAbort(signal, (error) => turn.abort(error)));
  return turn;
}

/** The same for the same message id, which is how a message is queued once. */
export const replyIdFor = (owner: string, input: MessageInput): string | undefined =>
  hasOwnId(input) ? digest(`${owner}/${(input as Message).id}`) : undefined;

/** Queues a turn that nobody waits for. A `replyId` that is given and known queues nothing. */
export function tell(
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions,
  request: Partial<TurnRequest>,
): string {
  const { replyId } = request;
  if (replyId !== undefined && instance.mailbox.knows(replyId)) return replyId;
  const turn = submit(instance, input, options, { ...request, asked: false });
  if (replyId !== undefined) instance.mailbox.keep(replyId);
  return turn.replyId;
}

/** The reply with its data as the schema gives it. Code that was promised typed data must not go on without it. */
export function typedReply(reply: Message, output: z.ZodType | undefined): Message {
  if (!output) return reply;
  const { from, interrupted } = reply;
  const { data, error } = output.safeParse(reply.data);
  if (!error) return Object.freeze({ ...reply, data: data as Message['data'] });
  throw interrupted
    ? new CancelledError('interrupted', `${from} was interrupted before it had the data that was asked for.`)
    : new OutputError('invalid_output', `The data from ${from} is not valid. ${describeIssues(error)}`);
}

export function replyIn(outcome: Settlement | TurnOutcome, output: z.ZodType | undefined): Message {
  if ('reply' in outcome) return typedReply(outcome.reply, output);
  throw outcome.error instanceof Error ? outcome.error : reviveError(outcome.error);
}

export function replyOf(turn: Turn, output: z.ZodType | undefined): Promise<Message> {
  return new Promise((resolve, reject) =>
    turn.onSettled((settlement) => {
      try {
        resolve(replyIn(settlement, output));
      } catch (error) {
        reject(error);
      }
    }),
  );
}

/** In a stored run, an id for what this code starts that is the same when the code runs again. */
export function stableId(invocation: Invocation, name: string, input: MessageInput): string | undefined {
  const { staging } = invocation.session;
  if (!staging?.durable) return undefined;
  const content = typeof input === 'string' ? input : String(input?.content);
  return digest(`${staging.seed}/${invocation.nextKey(`${name}:${digest(content)}`)}`);
}

/** An ask by a role's or a workflow's code. It ends with that code, and after a resume finds the turn that it began. */
export async function askFrom(
  asker: Invocation,
  instance: RoleInstance,
  input: MessageInput,
  options: AskOptions,
): Promise<Message> {
  asker.throwIfEnded();
  const sender = asker.turn?.instance;
  const replyId = stableId(asker, `ask:${instance.id}`, input);
  const past = replyId === undefined ? undefined : instance.mailbox.recall(replyId);
  if (past && !(past instanceof Turn)) return replyIn(past, options.output);
  if (sender && !past) refuseCycle(sender, instance);
  const askedBy = { key: asker.key, role: sender?.name, replyId: asker.turn?.replyId };
  const turn =
    past ?? submit(instance, input, options, { asked: true, replyId, sender, askedBy, context: asker.context });
  const { inspection } = instance.session.env;
  if (inspection) turn.onSettled((end) => 'reply' in end && inspection.passed('REPLY', end.reply, instance, sender));
  if (past) {
    past.output = options.output;
    past.onSettled(onAbort(options.signal, (error) => past.abort(error)));
  }
  if (sender) {
    sender.awaited ??= new Set();
    sender.awaited.add(turn);
    turn.onSettled(() => sender.awaited?.delete(turn));
  }
  asker.throwIfEnded();
  const cancel = (reason: RolechartError): void =>
    turn.abort(
      reason.code === 'cancelled' ? reason : new CancelledError('cancelled', 'The turn that asked has ended.'),
    );
  return await asker.park(replyOf(turn, options.output), cancel);
}

function refuseCycle(asker: RoleInstance, asked: RoleInstance): void {
  const cameFrom = new Map<RoleInstance, RoleInstance | undefined>([[asked, undefined]]);
  for (const instance of cameFrom.keys()) {
    for (const { instance: next } of instance.awaited ?? []) if (!cameFrom.has(next)) cameFrom.set(next, instance);
  }
  if (!cameFrom.has(asker)) return;
  const cycle: string[] = [];
  for (let instance: RoleInstance | undefined = asker; instance; instance = cameFrom.get(instance))
    cycle.unshift(instance.name);
  throw new UsageError('deadlock', `These roles would wait for each other: ${[asker.name, ...cycle].join(' → ')}.`);
}
