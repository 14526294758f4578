import type { BaseLogger } from 'pino';
import type { SystemEvent } from '../api/events.ts';

export type Logger = Pick<BaseLogger, 'trace' | 'debug' | 'info' | 'warn' | 'error'>;

function levelOf(event: SystemEvent): keyof Logger {
  if (event.type === 'role.crashed' || (event.type === 'run.ended' && event.status === 'failed')) return 'error';
  if (['warning', 'model.retry', 'subscription.dropped', 'subscription.failed'].includes(event.type)) return 'warn';
  if (event.type === 'turn.ended' && event.status === 'failed') return 'warn';
  if (event.type === 'state' || event.type === 'model.text') return 'trace';
  return /^(run|wait|subscription)\.|^(turn|model)\.ended$/.test(event.type) ? 'info' : 'debug';
}

/** What people and models said is left out, since logs travel further than a store does. */
function fieldsOf(event: SystemEvent): object {
  const { type, at: _, ...fields }: Record<string, unknown> = { ...event };
  for (const said of ['output', 'result', 'data', 'object']) delete fields[said];
  if (event.type === 'model.text') fields.text = undefined;
  if ('message' in event)
    fields.message = { id: event.message.id, from: event.message.from, cause: event.message.cause };
  if ('reply' in event) fields.reply = { id: event.reply.id, cause: event.reply.cause };
  if ('call' in event) fields.call = { id: event.call.id, name: event.call.name };
  if ('wait' in event) fields.wait = { id: event.wait.id, name: event.wait.name };
  return fields;
}

export function logEvent(logger: Logger, event: SystemEvent): void {
  logger[levelOf(event)](fieldsOf(event), event.type);
}
