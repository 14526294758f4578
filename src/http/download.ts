import { createReadStream } from 'node:fs';
import { join, posix } from 'node:path';
import { Readable } from 'node:stream';
import type { Folder } from './folders.ts';

/** Never shown as a page: a model or another caller may have written it. */
export async function download(folder: Folder, artifactId: string, { method }: Request): Promise<Response> {
  const { path } = await folder.find(artifactId);
  const name = encodeURIComponent(posix.basename(path)).replace(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  const body = method === 'HEAD' ? null : (Readable.toWeb(createReadStream(join(folder.dir, path))) as ReadableStream);
  const headers = {
    'Content-Type': 'application/octet-stream',
    'Content-Disposition': `attachment; filename*=UTF-8''${name}`,
    'X-Content-Type-Options': 'nosniff',
    'Cache-Control': 'no-store',
  };
  return new Response(body, { headers });
}
