import type { Attachment } from '../../machines/message.ts';
import { sizeOf, toFiles } from '../runtime/base/files.ts';
import type { Told } from './conversation.ts';
import type { Mount } from './mount.ts';
import type { Settings } from './options.ts';
import { badField, Refusal } from './problems.ts';
import type { Route } from './route.ts';

type Limits = Settings['limits'];

const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;

function refuseSize(size: number, limit: number): void {
  if (size > limit) throw new Refusal('too_large', `The body may have ${limit} bytes, and has more.`);
}

async function readBytes(request: Request, limit: number): Promise<Buffer> {
  refuseSize(Number(request.headers.get('content-length')), limit);
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    // Cancelling would close the socket before the refusal is written.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > limit) break;
      chunks.push(chunk);
    }
  } catch {
    throw new Refusal('malformed', 'The body is incomplete.');
  }
  refuseSize(size, limit);
  return Buffer.concat(chunks);
}

export function refuseDepth(value: unknown, limit: number, path: string[] = []): void {
  if (typeof value !== 'object' || value === null) return;
  if (path.length >= limit) throw badField(path.slice(0, 3).join('.'), `is nested more than ${limit} levels deep`);
  for (const key in value) {
    path.push(key);
    refuseDepth(value[key as keyof object], limit, path);
    path.pop();
  }
}

function refuseType({ headers }: Request): void {
  if (JSON_TYPE.test(headers.get('content-type') ?? '')) return;
  throw new Refusal('unsupported_type', 'Send the body as JSON, with "Content-Type: application/json".');
}

function decode(request: Request, bytes: Buffer, { bodyBytes }: Limits): unknown {
  refuseSize(bytes.length, bodyBytes);
  if (bytes.length === 0) return {};
  refuseType(request);
  try {
    // The decoder drops a byte order mark, which `toString` would keep.
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw badField('body', 'is not valid JSON in UTF-8');
  }
}

/** Arguments of tools that a chat sends back may be nested as deep as any stored JSON. */
const HISTORY_DEPTH = 128;

/** For a body as a whole. The message in it has the usual limits. */
export function limitsFor(holds: Route['holds'], limits: Limits): Limits {
  if (holds === 'history') return { ...limits, bodyBytes: limits.chatBytes, depth: HISTORY_DEPTH };
  return holds ? { ...limits, bodyBytes: limits.bodyBytes + Math.ceil(limits.uploadBytes / 3) * 4 } : limits;
}

/** For a message or an answer that came in such a body. */
export function refuseLarge(
  { content, data, files = [] }: { content?: string; data?: unknown; files?: readonly Attachment[] },
  { bodyBytes, uploadBytes }: Limits,
): void {
  if (files.reduce((sum, file) => sum + sizeOf(file), 0) > uploadBytes) {
    throw new Refusal('too_large', `The files of a message may have ${uploadBytes} bytes, and have more.`);
  }
  if (Buffer.byteLength(JSON.stringify({ content, data })) > bodyBytes) {
    throw new Refusal('too_large', `A message may have ${bodyBytes} bytes beside its files, and has more.`);
  }
}

/** The message, with its files checked. */
export function withinLimits<Given extends Told>(given: Given, limits: Limits): Given {
  const told = { ...given, files: toFiles(given.files, 'The message') };
  refuseLarge(told, limits);
  return told;
}

/** An empty body is `{}`. The framework may have read it already, as bytes, text or JSON. */
export async function readJson(request: Request, { parsed }: Mount, limits: Limits): Promise<unknown> {
  const body = parsed ? parsed.body : await readBytes(request, limits.bodyBytes);
  if (typeof body === 'string' || body instanceof Buffer) {
    const value = decode(request, typeof body === 'string' ? Buffer.from(body) : body, limits);
    refuseDepth(value, limits.depth);
    return value;
  }
  if (body === undefined || request.headers.get('content-length') === '0') return {};
  refuseType(request);
  refuseDepth(body, limits.depth);
  refuseSize(Buffer.byteLength(JSON.stringify(body)), limits.bodyBytes);
  return body;
}

export async function readForm(request: Request, { uploadBytes }: Limits): Promise<FormData> {
  const headers = { 'content-type': request.headers.get('content-type') ?? '' };
  return new Response(await readBytes(request, uploadBytes), { headers }).formData().catch(() => {
    throw badField('body', 'is not valid multipart/form-data');
  });
}
