import { isUtf8 } from 'node:buffer';
import { isAnyArrayBuffer, isUint8Array } from 'node:util/types';
import type { Attachment, AttachmentInput } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';

/** Of one message, or of one tool's result. */
export const MAX_FILES = 20;
export const MAX_FILE_BYTES = 20 * 1024 * 1024;

const MAX_NAME_LENGTH = 255;
const MEDIA_TYPE = /^[a-z]{1,20}\/[\w.+-]{1,120}$/;
const DATA_URL = /^data:[^,]{0,200};base64,/i;
/** Both alphabets, and the line breaks that `base64` and mail put in. */
const BASE64 = /^[\w+/\r\n-]*(?:=[\r\n]*){0,2}$/;

const TEXT_TYPE = /^text\/|^application\/(?:.+\+)?(?:json|xml|yaml)$/;

/** A message passes several checks on its way, and its files are decoded for the first only. */
const checked = new WeakSet<object>();

export const isBytes = (data: unknown): data is Uint8Array | ArrayBufferLike =>
  isUint8Array(data) || isAnyArrayBuffer(data);

export const sizeOf = ({ data }: Attachment): number => Buffer.byteLength(data, 'base64');

export const isText = ({ mediaType }: Attachment): boolean => TEXT_TYPE.test(mediaType);

/** A provider would decode it as UTF-8 all the same, and the model would read damaged text. */
export const isUnreadableText = (file: Attachment): boolean =>
  isText(file) && !isUtf8(Buffer.from(file.data, 'base64'));

/** The files as frozen JSON, or nothing if there are none. `what` starts the sentence of an error. */
export function toFiles(given: unknown, what: string): readonly Attachment[] | undefined {
  if (given === undefined) return undefined;
  const refuse = (problem: string): never => {
    throw new UsageError('invalid_argument', `${what} ${problem}.`);
  };
  if (!Array.isArray(given)) return refuse('has `files` that are not a list of { mediaType, data, name? }');
  if (given.length > MAX_FILES) refuse(`has ${given.length} files, and the limit is ${MAX_FILES}`);
  let room = MAX_FILE_BYTES;
  const take = (bytes: number): void => {
    room -= bytes;
    if (room < 0) refuse(`has more than ${MAX_FILE_BYTES / 1024 / 1024} MB of files, which is the limit`);
  };

  const files = Array.from(given, (file: AttachmentInput, index): Attachment => {
    if (checked.has(file)) {
      take(sizeOf(file as Attachment));
      return file as Attachment;
    }
    const wrong = (problem: string): never => refuse(`has a file, files[${index}], ${problem}`);
    const { mediaType: type, data, name }: Partial<AttachmentInput> = Object(file);
    const mediaType = typeof type === 'string' ? plainType(type) : '';
    if (!MEDIA_TYPE.test(mediaType)) wrong('with no `mediaType` such as "image/png"');
    if (name !== undefined && (typeof name !== 'string' || name.length > MAX_NAME_LENGTH)) {
      wrong(`whose \`name\` is not a string of at most ${MAX_NAME_LENGTH} characters`);
    }
    // Far past the limit, it is not worth decoding.
    if (typeof data === 'string' && data.length > room * 2) take(data.length);
    const bytes = bytesOf(data) ?? wrong('whose `data` is neither bytes nor base64. A URL or a path is never read');
    if (bytes.length === 0) wrong('that is empty');
    take(bytes.length);
    const made = Object.freeze({ mediaType, data: bytes.toString('base64'), ...(name && { name }) });
    checked.add(made);
    return made;
  });
  return files.length > 0 ? Object.freeze(files) : undefined;
}

/** A run's input or an action's reply, with the bytes of its `files` as base64. All else is left as it is. */
export function withStorableFiles(input: unknown): unknown {
  const { files } = Object(input);
  const hasBytes = (file?: AttachmentInput): boolean => typeof file?.mediaType === 'string' && isBytes(file.data);
  return Array.isArray(files) && files.some(hasBytes)
    ? { ...Object(input), files: toFiles(files, 'A message') }
    : input;
}

function plainType(type: string): string {
  const bare = (type.split(';', 1)[0] as string).trim().toLowerCase();
  return bare === 'image/jpg' ? 'image/jpeg' : bare;
}

function bytesOf(data: unknown): Buffer | undefined {
  if (isUint8Array(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (isAnyArrayBuffer(data)) return Buffer.from(data);
  const text = typeof data === 'string' ? data.replace(DATA_URL, '') : undefined;
  return text !== undefined && BASE64.test(text) ? Buffer.from(text, 'base64') : undefined;
}

/** For an error, or for a model that is not shown the file. */
export const describeFile = ({ name, mediaType }: Omit<Attachment, 'data'>): string =>
  name ? `${JSON.stringify(name)} (${mediaType})` : `of type ${mediaType}`;

/** Very roughly. A server scales an image down, and most of a large PDF is pictures. */
export function estimateFile(file: Attachment): number {
  if (file.mediaType.startsWith('image/')) return 1000;
  return Math.ceil(Math.min(20_000, 200 + sizeOf(file) / (file.mediaType === 'application/pdf' ? 50 : 500)));
}
