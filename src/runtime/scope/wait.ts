// Law 13: an answer applies only to the data that was shown.

import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { RolechartError, UsageError } from '../api/errors.ts';
import type { Wait } from '../api/events.ts';
import type { WaitOptions } from '../api/scope.ts';
import { toJson } from '../base/json.ts';
import { jsonSchemaOf, parse } from '../base/validate.ts';
import { unwrap } from '../core/effects.ts';
import type { Invocation } from '../core/invocation.ts';
import type { Answer } from '../core/waits.ts';
import { inputDigest, type Recorded, waitId } from '../replay/recorded.ts';

export interface Question extends WaitOptions<z.ZodType> {
  readonly name: string;
  readonly data: Json | undefined;
  /** For an approval. Its caller runs what was shown, and a refusal holds whatever was shown. */
  readonly approval?: { readonly callId: string; readonly isRefusal: (value: unknown) => boolean };
}

interface Reply extends Answer {
  readonly shown: Json | undefined;
  /** It was given before this code began to run again. */
  readonly recorded: boolean;
}

const idOf = ({ session }: Invocation, key: string): string => waitId(`${session.run?.seed}`, key);

/** What the journal has of the next wait of that name. */
export const recordedWait = (invocation: Invocation, name: string): Recorded | undefined =>
  invocation.session.claims?.work.get(idOf(invocation, invocation.peekKey(`wait:${name}`)));

export async function waitFor(
  invocation: Invocation,
  name: string,
  { schema, data, timeoutMs }: WaitOptions<z.ZodType>,
  approval?: Question['approval'],
): Promise<{ value: unknown; shown: Json | undefined }> {
  invocation.throwIfEnded();
  if (timeoutMs !== undefined && !(timeoutMs > 0 && Number.isFinite(timeoutMs))) {
    throw new UsageError('invalid_argument', `The wait "${name}" has a \`timeoutMs\` that is not a number above 0.`);
  }
  const reply = await bindingReply(invocation, {
    name,
    schema,
    timeoutMs,
    approval,
    data: toJson(data, "A wait's data"),
  });
  const { session } = invocation;
  const endsPause = (outer: Invocation): boolean =>
    outer.effect?.paused === true && !session.waits.isOpenWithin(outer) && !session.claims?.unclaimed(outer).length;
  if (!reply.recorded || invocation.ancestors.some(endsPause)) {
    const cleared = invocation.cleared();
    if (cleared) await cleared;
    await invocation.turnOf(reply.cursor, () => {
      session.waits.unpause(invocation);
      return session.committed();
    });
  }
  invocation.throwIfEnded();
  const answer = unwrap(reply.result);
  const value = schema ? parse(schema, answer, `The answer to "${name}"`, 'invalid_input') : answer;
  return { value, shown: reply.shown };
}

/** Asks again for as long as the answer is to other data than the code has now. */
async function bindingReply(invocation: Invocation, question: Question): Promise<Reply> {
  const { claims } = invocation.session;
  const key = invocation.nextKey(`wait:${question.name}`);
  let reply = await ask(invocation, key, question, 'first');
  for (let count = 0; ; count++) {
    const again = `${key}/again#${count}`;
    if (!claims?.work.get(idOf(invocation, again))) {
      if (binds(reply, question) || (reply.recorded && question.approval)) return reply;
      // The code needs this answer to find the rest of its journal, so the person is asked before anything new.
      if (reply.recorded && claims?.unclaimed(invocation.task).length) {
        const { task } = invocation;
        task.unconfirmed = [...(task.unconfirmed ?? []), () => confirm(task, key, question, reply)];
        return reply;
      }
    }
    if (!reply.recorded) await invocation.turnOf(reply.cursor);
    reply = await ask(invocation, again, question, 'again');
  }
}

const binds = ({ result, shown }: Reply, { data, approval }: Question): boolean =>
  'error' in result || isDeepStrictEqual(shown, data) || approval?.isRefusal(result.value) === true;

async function confirm(task: Invocation, key: string, question: Question, given: Reply): Promise<void> {
  for (let count = 0; ; count++) {
    const reply = await ask(task, `${key}/confirm#${count}`, question, 'confirm');
    if (!isDeepStrictEqual(unwrap(reply.result), unwrap(given.result))) {
      const text = `The data of the wait "${question.name}" changed after it was answered, and the second answer differs.`;
      throw new RolechartError('refused', text);
    }
    if (binds(reply, question)) return;
  }
}

async function ask(
  invocation: Invocation,
  key: string,
  { name, schema, data, timeoutMs, approval }: Question,
  round: 'first' | 'again' | 'confirm',
): Promise<Reply> {
  const { claims, waits, env } = invocation.session;
  const id = idOf(invocation, key);
  const claim = claims?.claim(invocation, { id, name: `the wait "${name}"` });
  if (claim) await claim;
  invocation.throwIfEnded();
  const past = claims?.work.get(id);
  if (typeof past?.state === 'object') return { result: past.state, shown: past.wait?.data, recorded: true };
  const { role, replyId } = invocation.origin;
  const wait: Wait = (!past?.endedAt && past?.wait) || {
    ...{ id, name, role, replyId, data, schema: schema && jsonSchemaOf(schema) },
    ...(approval && { callId: approval.callId }),
    ...(timeoutMs !== undefined && { expiresAt: env.clock.now() + timeoutMs }),
  };
  const { task } = invocation;
  const isStored = invocation.session.recorder.kind === 'durable';
  const answer = await waits.open(invocation, wait, {
    schema,
    // Data that has the time in it would differ again on each waking.
    pinned: round !== 'first',
    // No code asks for a confirmation, so none has to claim it.
    by: round === 'confirm' ? undefined : invocation.key,
    task: data !== undefined && isStored ? { key: task.key, input: inputDigest(task.input) } : undefined,
    ofHook: approval ? undefined : invocation.ofHook,
  });
  return { ...answer, shown: wait.data, recorded: false };
}
