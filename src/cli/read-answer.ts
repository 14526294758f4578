import type { Json } from '../../machines/message.ts';
import { UsageError } from '../runtime/api/errors.ts';
import { toJson } from '../runtime/base/json.ts';
import { parse, schemaFrom } from '../runtime/base/validate.ts';
import { ReplayState } from '../runtime/journal/replay-state.ts';
import { openWaits } from '../runtime/runs/offline.ts';
import type { Store } from '../runtime/store/store.ts';
import { wrongUsage } from './exit.ts';

const WORDS = new Map([
  ['yes', true],
  ['no', false],
]);

function readingsOf(text: string): unknown[] {
  try {
    return [JSON.parse(text), text];
  } catch {
    return WORDS.has(text.toLowerCase()) ? [text, WORDS.get(text.toLowerCase())] : [text];
  }
}

/** The wait that is meant, and the first reading of the text that its schema takes. */
export async function answerFor(
  store: Store,
  runId: string,
  text: string,
  waitId = '',
): Promise<{ waitId: string; value: Json }> {
  const waits = await openWaits(store, runId, new ReplayState(await store.read(runId, 0)));
  const [wait, another] = waits.filter(({ id }) => id.startsWith(waitId));
  if (!wait) throw new UsageError('not_found', `${runId} waits for no answer${waitId && ` under the id "${waitId}"`}.`);
  if (another) throw wrongUsage(`${runId} waits for several answers. Give --wait an id that "rolechart show" lists.`);
  const schema = schemaFrom(wait.schema ?? {});
  const readings = readingsOf(text);
  const value = readings.find((reading) => schema.safeParse(reading).success) ?? readings[0];
  parse(schema, value, `The answer to "${wait.name}"`, 'invalid_input');
  return { waitId: wait.id, value: toJson(value, 'An answer') as Json };
}
