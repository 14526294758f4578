import { inspect } from 'node:util';
import type { AttachmentInput } from '../../../machines/message.ts';
import { recordError } from '../../runtime/api/errors.ts';
import { describeFile, isBytes, toFiles } from '../../runtime/base/files.ts';
import { MAX_CONTENT } from '../../runtime/base/message.ts';
import type { Outcome } from './notes.ts';
import * as wording from './wording.ts';

type Shown = Pick<Outcome, 'result' | 'files'>;

/** More bytes than this are no list of numbers that a model could read. */
const MAX_LISTED_BYTES = 1024;

const isFile = (value: unknown): value is AttachmentInput =>
  typeof Object(value).mediaType === 'string' && 'data' in Object(value);

const isFileList = (value: unknown): value is AttachmentInput[] =>
  Array.isArray(value) && value.length > 0 && value.every(isFile);

/** Outside a `files`, text that is said to be of some type may well be that text, and no base64. */
const isMedia = (value: unknown): value is AttachmentInput =>
  isFile(value) && (isBytes(value.data) || /^(?:image|audio|video)\/|^application\/pdf/.test(value.mediaType));

/** What the model is shown of the value that a tool returned. A `files` that lists anything else is only data. */
export function shownOf(value: unknown): Shown {
  const { mediaType, data, name, ...beside } = isMedia(value) ? Object(value) : {};
  const whole = isMedia(value) ? { ...beside, files: [{ mediaType, data, name }] } : value;
  const found: AttachmentInput[] = [];
  let text: string;
  if (isFileList(Object(whole).files)) {
    const { files, ...rest } = Object(whole);
    const { content = '', ...more } = rest;
    found.push(...files);
    text = Object.keys(more).length === 0 && typeof content === 'string' ? content : textOf(rest, found);
  } else text = textOf(whole, found);
  // The tool has done its work, so this must not read as a failure.
  if (text.length > MAX_CONTENT) text = wording.tooLong(text.length, MAX_CONTENT);
  if (found.length === 0) return { result: text };
  try {
    const files = toFiles(found, 'The result') ?? [];
    return { result: text || files.map((file) => wording.attached(describeFile(file))).join('\n'), files };
  } catch (error) {
    // The tool has done its work, so this must not read as a failure.
    return { result: `${text}\n${wording.filesRefused(recordError(error).message)}`.trimStart() };
  }
}

/** Hooks see only the text. One that rewrites it may be hiding something, which the files could give away. */
export function afterHooks(returned: unknown, ran: Shown | undefined): Shown {
  const shown = shownOf(returned);
  if (shown.files || !ran?.files) return shown;
  if (shown.result.includes(ran.result)) return { ...shown, files: ran.files };
  return { result: `${shown.result}\n${wording.FILES_WITHHELD}` };
}

/** Files at any depth, as in a list of messages, go to `found`, and their names take their place. */
function textOf(result: unknown, found: AttachmentInput[]): string {
  if (typeof result === 'string') return result || wording.NO_TEXT;
  const lifted = (file: AttachmentInput): unknown => {
    const { data, ...about } = file;
    // An address is worth telling, and is never fetched.
    if (!isBytes(data) && !(typeof data === 'string' && /^(?:data:|[\w\s+/=-]+$)/.test(data.slice(0, 200))))
      return file;
    found.push(file);
    return { ...about, data: wording.attached(describeFile(about)) };
  };
  const named = new WeakSet<object>();
  function asData(this: Record<string, unknown>, key: string, value: unknown): unknown {
    // A Buffer has been through its `toJSON` by now.
    const own = this[key];
    if (isBytes(own) && own.byteLength > MAX_LISTED_BYTES) return wording.bytesLeftOut(own.byteLength);
    if (key === 'files' && isFileList(value)) named.add(value);
    if (isMedia(value) || (named.has(this) && isFile(value))) return lifted(value);
    // JSON would show these as `{}`, or not at all.
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === 'bigint' || value instanceof Error ? String(value) : value;
  }
  const before = found.length;
  try {
    return JSON.stringify(result, asData) ?? wording.NO_RESULT;
  } catch {
    found.length = before;
    // The tool has done its work, so a cycle in its result must not read as a failure.
    return inspect(result, { depth: 4, breakLength: Number.POSITIVE_INFINITY });
  }
}
