// The file. Its calls are sorted and its texts are lists of lines, so that a diff shows only what has changed.

import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { recordError, UsageError } from '../../runtime/api/errors.ts';
import type { ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { digest } from '../../runtime/base/json.ts';
import { parse } from '../../runtime/base/validate.ts';

const Text = z.union([z.string(), z.array(z.string())]);

const Call = z.object({
  model: z.string(),
  request: z.looseObject({
    label: z.looseObject({ role: z.string(), action: z.string() }),
    messages: z.array(z.looseObject({ role: z.string() })),
  }),
  reply: z.looseObject({ text: Text, reasoning: Text.optional() }).optional(),
  error: z.object({ code: z.string(), message: z.string() }).optional(),
});

const File = z.object({
  version: z.literal(1),
  /** When each call began (`+`) and ended (`-`), by its place in `calls`. */
  order: z.string().default(''),
  calls: z.array(Call.refine(({ reply, error }) => !reply !== !error, 'expected a reply or an error')),
});

/** `began` and `ended` count up through a recording. */
export type Call = z.output<typeof Call> & { readonly began: number; readonly ended: number };

const toLines = (text: string): string | string[] => (text.includes('\n') ? text.split('\n') : text);
const fromLines = (text: string | readonly string[]): string => [text].flat().join('\n');

/** An `echo` is left out, since it is the server's own and follows from the reply that it came with. */
export function storedRequest({ label, messages, ...rest }: ModelRequest): Call['request'] {
  const stored = messages.map(({ role, content, ...parts }) => ({
    role,
    content: toLines(content),
    ...parts,
    echo: undefined,
    toolCalls: 'toolCalls' in parts ? parts.toolCalls?.map((call) => ({ ...call, echo: undefined })) : undefined,
    files:
      'files' in parts ? parts.files?.map((file) => ({ ...file, data: `sha256 ${digest(file.data)}` })) : undefined,
  }));
  return JSON.parse(JSON.stringify({ label, messages: stored, ...rest }));
}

export const storedReply = ({ text, reasoning, toolCalls, finish, usage, echo }: ModelReply): Call['reply'] =>
  structuredClone({ text: toLines(text), reasoning: reasoning && toLines(reasoning), toolCalls, finish, usage, echo });

export function replyOf(stored: NonNullable<Call['reply']>): ModelReply {
  const { text, reasoning, ...rest } = structuredClone(stored);
  const texts = { text: fromLines(text), ...(reasoning && { reasoning: fromLines(reasoning) }) };
  return { toolCalls: [], finish: 'stop', ...rest, ...texts };
}

/** The same for requests that differ only in the order of their fields. */
export const textOf = (request: Call['request']): string =>
  JSON.stringify(
    request,
    (_, part) =>
      typeof part === 'object' && part && !Array.isArray(part)
        ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
        : part,
    2,
  );

export function readRecording(path: string): Call[] {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (cause) {
    const problem = `The recording ${path} cannot be read. ${recordError(cause).message}`;
    throw new UsageError('invalid_argument', problem, { cause });
  }
  const { order, calls } = parse(File, json, `The recording ${path}`);
  const times = new Map(order.split(' ').map((mark, time) => [mark, time]));
  return calls.map((call, at) => ({ ...call, began: times.get(`+${at}`) ?? -1, ended: times.get(`-${at}`) ?? -1 }));
}

export function writeRecording(path: string, given: readonly Call[]): void {
  const placeOf = ({ request, model }: Call): string => {
    const { label, messages } = request;
    return [label.role, label.action, String(messages.length).padStart(6), JSON.stringify(messages), model].join('\0');
  };
  const sorted = given
    .map((call) => ({ call, place: placeOf(call) }))
    .sort((a, b) => (a.place === b.place ? a.call.began - b.call.began : a.place < b.place ? -1 : 1))
    .map(({ call }) => call);
  const marks = sorted.flatMap(({ began, ended }, at) => [
    { time: began, mark: `+${at}` },
    { time: ended, mark: `-${at}` },
  ]);
  const order = marks.sort((a, b) => a.time - b.time).map(({ mark }) => mark);
  const calls = sorted.map(({ began: _began, ended: _ended, ...call }) => call);
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${path}.${process.pid}.tmp`;
  writeFileSync(draft, `${JSON.stringify({ version: 1, order: order.join(' '), calls }, null, 2)}\n`);
  renameSync(draft, path);
}
