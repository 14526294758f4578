import { inspect } from 'node:util';
import { recordError } from '../../runtime/api/errors.ts';
import { describeFile, toFiles } from '../../runtime/base/files.ts';
import type { Outcome } from './notes.ts';
import * as wording from './wording.ts';

type Shown = Pick<Outcome, 'result' | 'files'>;

const isFile = (value: unknown): boolean => typeof Object(value).mediaType === 'string' && 'data' in Object(value);

/** What the model is shown of the value that a tool returned. A `files` that lists anything else is only data. */
export function shownOf(value: unknown): Shown {
  const isAlone = isFile(value) && /^(?:image|audio)\/|^application\/pdf/.test(Object(value).mediaType);
  if (!isAlone && !Array.isArray(Object(value).files)) return { result: textOf(value) };
  const { mediaType, data, name, ...beside } = Object(value);
  const { files: given, ...rest } = isAlone ? { ...beside, files: [{ mediaType, data, name }] } : Object(value);
  const { content, ...more } = rest;
  const isText = Object.keys(more).length === 0 && (content === undefined || typeof content === 'string');
  if (given.length === 0 || !given.every(isFile)) return { result: textOf(value) };
  const text = isText ? content : textOf(rest);
  try {
    const files = toFiles(given, 'The result') ?? [];
    return { result: text || files.map((file) => wording.attached(describeFile(file))).join('\n'), files };
  } catch (error) {
    // The tool has done its work, so this must not read as a failure.
    return { result: `${text ?? ''}\n${wording.filesRefused(recordError(error).message)}`.trimStart() };
  }
}

/** Hooks see only the text. One that rewrites it may be hiding something, which the files could give away. */
export function afterHooks(returned: unknown, ran: Shown | undefined): Shown {
  const shown = shownOf(returned);
  if (shown.files || !ran?.files) return shown;
  if (shown.result.includes(ran.result)) return { ...shown, files: ran.files };
  return { result: `${shown.result}\n${wording.FILES_WITHHELD}` };
}

function textOf(result: unknown): string {
  if (typeof result === 'string') return result || wording.NO_TEXT;
  try {
    return JSON.stringify(result, asData) ?? wording.NO_RESULT;
  } catch {
    // The tool has done its work, so a cycle in its result must not read as a failure.
    return inspect(result, { depth: 4, breakLength: Number.POSITIVE_INFINITY });
  }
}

/** JSON would show these as `{}`, or not at all. */
function asData(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  return typeof value === 'bigint' || value instanceof Error ? String(value) : value;
}
