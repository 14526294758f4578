import type { z } from 'zod';
import type { Message, MessageInput } from '../../machines/message.ts';
import type { AskOptions } from './contracts.ts';
import { CancelledError, OutputError, type RolechartError, reviveError, UsageError } from './errors.ts';
import type { TurnOutcome } from './events.ts';
import type { Invocation } from './invocation.ts';
import { digest, toJson } from './json.ts';
import type { Member } from './member.ts';
import { hasOwnId, toMessage } from './message.ts';
import { checkKeys, describeIssues, jsonSchemaOf } from './schema.ts';
import { type Settlement, Turn, type TurnRequest } from './turn.ts';

export const calledOff = (signal?: AbortSignal): CancelledError =>
  new CancelledError('cancelled', 'The caller cancelled it.', { cause: signal?.reason });

/** Calls `cancel` when the signal aborts. Returns how to stop listening. */
export function onAbort(signal: AbortSignal | undefined, cancel: (error: CancelledError) => void): () => void {
  if (!signal) return () => {};
  const listener = (): void => cancel(calledOff(signal));
  signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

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
  member: Member,
  input: MessageInput,
  options: AskOptions,
  request: Pick<TurnRequest, 'asked'> & Partial<TurnRequest>,
): Turn {
  const { newId } = member.cast.runtime;
  const { hubs, signal } = options;
  const { context = request.context, output } = checkOptions(options);
  const message = toMessage(input, newId);
  const stranger = hubs?.find(
    (hub) => typeof hub === 'string' && ![...(member.hubs ?? [])].some(({ name }) => name === hub),
  );
  if (stranger) throw new UsageError('invalid_argument', `${member.name} is in no hub named "${stranger}".`);
  member.throwIfStopped();
  member.mailbox.throwIfRefusing();
  const turn = member.enqueue({ ...request, replyId: request.replyId ?? newId(), message, context, output, hubs });
  if (signal) turn.onSettled(onAbort(signal, (error) => turn.abort(error)));
  return turn;
}

/** The same for the same message id, which is how a message is queued once. */
export const replyIdFor = (owner: string, input: MessageInput): string | undefined =>
  hasOwnId(input) ? digest(`${owner}/${(input as Message).id}`) : undefined;

/** Queues a turn that nobody waits for. A `replyId` that is given and known queues nothing. */
export function tell(member: Member, input: MessageInput, options: AskOptions, request: Partial<TurnRequest>): string {
  const { replyId } = request;
  if (replyId !== undefined && member.mailbox.knows(replyId)) return replyId;
  const turn = submit(member, input, options, { ...request, asked: false });
  if (replyId !== undefined) member.mailbox.keep(replyId);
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
  const { staging } = invocation.cast;
  if (!staging?.durable) return undefined;
  const content = typeof input === 'string' ? input : String(input?.content);
  return digest(`${staging.seed}/${invocation.nextKey(`${name}:${digest(content)}`)}`);
}

/** An ask by a role's or a workflow's code. It ends with that code, and after a resume finds the turn that it began. */
export async function askFrom(
  asker: Invocation,
  member: Member,
  input: MessageInput,
  options: AskOptions,
): Promise<Message> {
  asker.throwIfEnded();
  const sender = asker.turn?.member;
  const replyId = stableId(asker, `ask:${member.id}`, input);
  const past = replyId === undefined ? undefined : member.mailbox.recall(replyId);
  if (past && !(past instanceof Turn)) return replyIn(past, options.output);
  if (sender && !past) refuseCycle(sender, member);
  const askedBy = { key: asker.key, role: sender?.name, replyId: asker.turn?.replyId };
  const turn =
    past ?? submit(member, input, options, { asked: true, replyId, sender, askedBy, context: asker.context });
  const { inspection } = member.cast.runtime;
  if (inspection) turn.onSettled((end) => 'reply' in end && inspection.passed('REPLY', end.reply, member, sender));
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
  return await asker.rest(replyOf(turn, options.output), cancel);
}

function refuseCycle(asker: Member, asked: Member): void {
  const cameFrom = new Map<Member, Member | undefined>([[asked, undefined]]);
  for (const member of cameFrom.keys()) {
    for (const { member: next } of member.awaited ?? []) if (!cameFrom.has(next)) cameFrom.set(next, member);
  }
  if (!cameFrom.has(asker)) return;
  const cycle: string[] = [];
  for (let member: Member | undefined = asker; member; member = cameFrom.get(member)) cycle.unshift(member.name);
  throw new UsageError('deadlock', `These roles would wait for each other: ${[asker.name, ...cycle].join(' → ')}.`);
}
