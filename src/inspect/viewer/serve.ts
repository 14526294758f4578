import { catchError, concatMap, EMPTY, from, ignoreElements, map, merge, type Observable, of } from 'rxjs';
import { z } from 'zod';
import { recordError } from '../../runtime/api/errors.ts';
import { jsonOrText } from '../../runtime/base/json.ts';
import { type LocalPage, type PageOptions, servePage } from '../loopback.ts';
import { type Command, FILTERS, type Frame } from './protocol.ts';
import type { Source } from './source.ts';

const commandSchema: z.ZodType<Command> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('interrupt'), replyId: z.string() }),
  z.object({ type: z.literal('answer'), waitId: z.string(), value: z.json() }),
]);

const querySchema = z.object({
  search: z.string().catch(''),
  filter: z.enum(FILTERS).catch('all'),
  page: z.coerce.number().int().min(0).catch(0),
});

/** The build writes `page/main.js`. Run from its source, the viewer bundles it when a page first asks. */
let script: Promise<string> | undefined;
const bundled = (): Promise<string> =>
  (script ??= import(new URL('ui/bundle.ts', import.meta.url).href).then(({ bundle }) => bundle()));

export async function serveViewer(source: Source, { port }: PageOptions): Promise<LocalPage> {
  async function made(name: string, query: URLSearchParams, signal: AbortSignal): Promise<string | undefined> {
    switch (name) {
      case 'main.js':
        return bundled();
      case 'site.json':
        return JSON.stringify(source.site);
      case 'runs.json':
        return JSON.stringify(await source.list(querySchema.parse(Object.fromEntries(query)), signal));
      case 'prompt.json':
        return JSON.stringify(await source.prompt(query.get('run') ?? '', query.get('key') ?? ''));
      default:
        return source.pictures.svg(name);
    }
  }

  function obey(runId: string, text: string): Observable<Frame> {
    const { data: command } = commandSchema.safeParse(jsonOrText(text));
    if (!command || !source.command) return EMPTY;
    return from(source.command(runId, command)).pipe(
      ignoreElements(),
      catchError((error) => of({ refused: { command, reason: recordError(error).message } })),
    );
  }

  function stream(query: URLSearchParams, messages$: Observable<string>): Observable<string> {
    const runId = query.get('run') ?? '';
    return merge(source.follow(runId), messages$.pipe(concatMap((text) => obey(runId, text)))).pipe(
      catchError((error) => of<Frame>({ fault: recordError(error).message })),
      map((frame) => (typeof frame === 'string' ? frame : JSON.stringify(frame))),
    );
  }

  const page = await servePage({ port, folder: new URL('page/', import.meta.url), made, stream }).catch((error) => {
    source.close?.();
    throw error;
  });
  const close = (): Promise<void> => {
    source.close?.();
    return page.close();
  };
  return { url: page.url, close, [Symbol.asyncDispose]: close };
}
