import type { Mount } from './mount.ts';
import type { Limits } from './options.ts';
import { badField, Refusal } from './problems.ts';

const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;

function refuseSize(size: number, limit: number): void {
  if (size > limit) throw new Refusal('too_large', `The body may have ${limit} bytes, and has more.`);
}

async function readBytes(request: Request, limit: number): Promise<Buffer> {
  const declared = request.headers.get('content-length');
  refuseSize(Number(declared), limit);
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
    throw new Refusal('malformed', 'The body broke off.');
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

/** An empty body is `{}`. */
export async function readJson(request: Request, { parsed }: Mount, { bodyBytes, depth }: Limits): Promise<unknown> {
  const isText = typeof parsed?.body === 'string' || parsed?.body instanceof Buffer;
  const bytes = !parsed ? await readBytes(request, bodyBytes) : isText ? Buffer.from(parsed.body as string) : undefined;
  if (bytes ? bytes.length === 0 : parsed?.body === undefined || request.headers.get('content-length') === '0')
    return {};
  if (!JSON_TYPE.test(request.headers.get('content-type') ?? '')) {
    throw new Refusal('unsupported_type', 'Send the body as JSON, with "Content-Type: application/json".');
  }
  let value = parsed?.body;
  try {
    // The decoder drops a byte order mark, which `toString` would keep.
    if (bytes) value = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw badField('body', 'is not valid JSON in UTF-8');
  }
  refuseDepth(value, depth);
  if (parsed) refuseSize(Buffer.byteLength(JSON.stringify(value)), bodyBytes);
  return value;
}

export async function readForm(request: Request, { uploadBytes }: Limits): Promise<FormData> {
  const headers = { 'content-type': request.headers.get('content-type') ?? '' };
  return new Response(await readBytes(request, uploadBytes), { headers }).formData().catch(() => {
    throw badField('body', 'is not valid multipart/form-data');
  });
}
