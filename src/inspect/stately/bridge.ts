import { setTimeout } from 'node:timers/promises';
import { createInspector } from '@statelyai/inspect';
import { concat, Subject } from 'rxjs';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Inspect } from '../../runtime/xstate/inspection.ts';
import { type LocalPage, type PageOptions, servePage } from '../loopback.ts';
import { Backlog } from './backlog.ts';

export interface InspectorOptions extends PageOptions {
  /** The inspector's own page, which is shown in a frame. Default `https://stately.ai/inspect`. */
  readonly url?: string;
}

export interface Inspector extends LocalPage {
  /** For `createSystem({ inspect })`. */
  readonly inspect: Inspect;
}

const KEPT_FRAMES = 20_000;

/** The package's default of 10 cuts the transitions off a state that is nested twice. */
const DEPTH_LIMIT = 200;

/**
 * Serves a page that opens the Stately inspector on a system. The package's own server listens on every interface,
 * takes any caller, and keeps only 200 frames for a late viewer.
 */
export async function startInspector({
  port,
  url = 'https://stately.ai/inspect',
}: InspectorOptions = {}): Promise<Inspector> {
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol)) {
    throw new UsageError('invalid_argument', `The inspector's \`url\` must be a web address, not "${url}".`);
  }
  const backlog = new Backlog(KEPT_FRAMES);
  const news = new Subject<string>();
  const page = await servePage({
    port,
    folder: new URL('page/', import.meta.url),
    frames: new URL(url).origin,
    made: (name) => (name === 'inspector.json' ? JSON.stringify({ url }) : undefined),
    stream: () =>
      concat(
        backlog.frames.map((frame) => JSON.stringify(frame)),
        news,
      ),
  });
  let count = 0;
  const { inspect } = createInspector(
    {
      send(given) {
        // The package leaves `id` null, though its types promise a string.
        const frame = { ...given, id: String(++count) };
        backlog.add(frame);
        if (news.observed) news.next(JSON.stringify(frame));
      },
    },
    { serializationDepthLimit: DEPTH_LIMIT },
  );
  // The package sends each frame from a timer, so the last ones are still on their way.
  const close = (): Promise<void> => setTimeout(0).then(page.close);
  return { url: page.url, inspect, close, [Symbol.asyncDispose]: close };
}
