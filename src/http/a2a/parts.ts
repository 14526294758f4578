import type { Attachment } from '../../../machines/message.ts';
import { sizeOf, toFiles } from '../../runtime/base/files.ts';
import type { Said } from '../inputs.ts';
import { badField } from '../problems.ts';
import { RpcError } from './errors.ts';
import type { GivenPart } from './params.ts';

export interface Sent extends Said {
  readonly files?: readonly Attachment[];
}

function fileIn({ raw, url = '', filename, mediaType }: GivenPart): object {
  const [isInline, type] = /^data:([^;,]*)/i.exec(url) ?? [];
  if (raw === undefined && !isInline) {
    throw new RpcError('CONTENT_TYPE_NOT_SUPPORTED', 'This agent fetches no URL. Send the file itself, as `raw`.');
  }
  return { data: raw ?? url, name: filename, mediaType: mediaType || type || 'application/octet-stream' };
}

export function readParts(parts: readonly GivenPart[]): Sent {
  const texts: string[] = [];
  const files: object[] = [];
  const data: unknown[] = [];
  for (const part of parts) {
    if (part.text !== undefined) texts.push(part.text);
    else if (part.raw !== undefined || part.url !== undefined) files.push(fileIn(part));
    else if (part.data !== undefined) data.push(part.data);
  }
  if (texts.length + files.length + data.length === 0) {
    throw badField('message.parts', 'expected a text, data or file part');
  }
  if (data.length > 1) throw badField('message.parts', 'expected at most one data part');
  return { text: texts.join('\n'), data: data[0], files: toFiles(files, 'The message') };
}

/** Stands for a file whose bytes are left out. */
export const omitted = (path: string | undefined, size: number): object => ({
  data: { path, size, omitted: true },
  filename: path,
});

/** A message must have a part, so the text is there if it is not empty or if nothing else is. */
export function partsOf({ text = '', data, files = [] }: Sent, { bytes } = { bytes: true }): object[] {
  const others = [
    ...(data === undefined || data === null ? [] : [{ data, mediaType: 'application/json' }]),
    ...files.map((file) =>
      bytes ? { raw: file.data, filename: file.name, mediaType: file.mediaType } : omitted(file.name, sizeOf(file)),
    ),
  ];
  return text || others.length === 0 ? [{ text, mediaType: 'text/plain' }, ...others] : others;
}
