import { createParser } from 'eventsource-parser';
import { jsonOrText } from '../../runtime/base/json.ts';
import { Fault, type Target, wrongUrl } from '../client/faults.ts';
import { MAX_REPLY_CHARACTERS, tooLarge } from '../client/reply.ts';

export const DONE = '[DONE]';

// JSON may spell one character with six.
const MAX_EVENT_CHARACTERS = 6 * MAX_REPLY_CHARACTERS;

/**
 * The data of each event, parsed if it is JSON. The SDK's own stream swallows `[DONE]`, so that a cut stream looks
 * like a finished one. A server that does not stream gives one event, and `[DONE]`.
 */
export async function* eventsOf(response: Response, target: Target): AsyncGenerator<unknown> {
  const events: unknown[] = [];
  const parser = createParser({
    maxBufferSize: MAX_EVENT_CHARACTERS,
    onEvent: ({ event, data }) => {
      if (event === 'error') events.push({ error: data });
      else if (data.trim() && event !== 'ping') events.push(jsonOrText(data.trim()));
    },
    onError: ({ type, field, value }) => {
      if (type === 'max-buffer-size-exceeded') throw tooLarge();
      if (field === 'error') events.push({ error: value });
    },
  });

  // The first character tells the kind of body more reliably than the content type does.
  let first = '';
  let hadEvents = false;
  let whole = '';
  for await (const piece of textOf(response)) {
    first ||= piece.trimStart().charAt(0);
    if (first === '<') throw wrongUrl(target, 'it sent a web page');
    if (first === '{' || first === '[') whole += piece;
    else parser.feed(piece);
    if (whole.length > MAX_EVENT_CHARACTERS) throw tooLarge();
    hadEvents ||= events.length > 0;
    yield* events.splice(0);
  }
  parser.feed('\n\n');
  yield* events;

  const body = jsonOrText(whole);
  const isStream = hadEvents || !first || response.headers.get('content-type')?.includes('event-stream');
  if (whole && typeof body === 'string') return;
  if (whole && ['choices', 'output', 'error'].some((field) => field in Object(body))) yield* [body, DONE];
  else if (whole || !isStream) throw wrongUrl(target, 'it sent something else');
}

async function* textOf({ body }: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  try {
    for await (const bytes of body ?? []) yield decoder.decode(bytes, { stream: true });
  } catch {
    throw new Fault('incomplete', 'The connection broke before the reply was complete.');
  }
}
