import type { Message } from '../../../machines/message.ts';
import type { Clock } from '../api/clock.ts';
import type { Origin, SystemEvent } from '../api/events.ts';
import { toJson } from '../base/json.ts';
import type { MessageRef, NoteBody, Private, Unplaced } from './entries.ts';
import { JOURNAL_VERSION } from './entries.ts';
import type { JournalWriter } from './writer.ts';

/** Where a session's events go: nowhere, to a journal in memory, or to one from which it can be resumed. */
export interface Recorder {
  readonly kind: 'none' | 'memory' | 'durable';
  /** Returns the event's cursor. `hidden` is called only if a resume may need it. */
  record(event: SystemEvent, hidden?: () => Private): number | undefined;
  /** Records what only a resume needs. */
  note(body: NoteBody, origin: Origin): void;
  /** Its id, if an earlier entry holds it. */
  refer(message: Message): MessageRef;
  /** The value as a resume would find it. Throws if it must be stored and cannot be. */
  storable<Value>(value: Value, what: string): Value;
  /** What to await so that a crash cannot lose what is recorded so far. */
  stored(): Promise<void> | undefined;
}

/** For a spawned role. */
export const noRecorder: Recorder = {
  kind: 'none',
  record: () => undefined,
  note: () => {},
  refer: (message) => message,
  storable: (value) => value,
  stored: () => undefined,
};

/** For a run or a conversation in a system with no store. It keeps the events, for those who follow it. */
export const memoryRecorder = (writer: JournalWriter): Recorder => ({
  ...noRecorder,
  kind: 'memory',
  record: (event) => writer.write(event),
});

/** `version` is the format that the journal has so far. */
export function durableRecorder(writer: JournalWriter, clock: Clock, version: number): Recorder {
  let isMarked = version === JOURNAL_VERSION;
  const written = new Map<string, Message>();
  let inCascade = false;
  const write = (body: Unplaced, given?: Private): number | undefined => {
    const hidden = isMarked ? given : { ...given, version: JOURNAL_VERSION };
    isMarked = true;
    if (body.type === 'turn.queued' || body.type === 'message.published') written.set(body.message.id, body.message);
    if ('reply' in body && !body.silent) written.set(body.reply.id, body.reply);
    const first = !inCascade && body.type !== 'model.text';
    if (first) {
      inCascade = true;
      void Promise.resolve().then(() => {
        inCascade = false;
      });
    }
    return writer.write(body, { ...(first && { first: 1 }), ...(hidden && { private: hidden }) });
  };
  return {
    kind: 'durable',
    record: (event, hidden) => write(event, hidden?.()),
    note: (body, origin) => void write({ ...body, ...origin, at: clock.now() }),
    refer(message) {
      if (written.get(message.id) === message) return message.id;
      written.set(message.id, message);
      return message;
    },
    storable: (value, what) => toJson(value, `In a stored run, ${what}`) as typeof value,
    stored: () => writer.flush(),
  };
}
