import type { Message } from '../../machines/message.ts';
import type { ErrorRecord } from '../runtime/api/errors.ts';
import type { SystemEvent } from '../runtime/api/events.ts';
import type { Definition } from '../runtime/api/runs.ts';
import { worksInFolder } from './inputs.ts';
import { publicError } from './problems.ts';
import type { Service } from './service.ts';

/** Takes out of what a run has recorded all that is the server's own. */
export class Shown {
  readonly showsTools: boolean;
  /** Its roles pass the folder and the test command to each other in their messages' data. */
  readonly #hidesData: boolean;
  /** In a conversation, what any other role does is the inside of a tool call. */
  readonly #onlyRole: string | undefined;
  readonly #dir: () => string;

  constructor(service: Service, { id, definition }: { id: string; definition: Definition }) {
    this.showsTools = service.settings.showTools;
    this.#hidesData = definition.kind === 'workflow' && worksInFolder(definition);
    this.#onlyRole = definition.kind === 'role' && !this.showsTools ? definition.name : undefined;
    this.#dir = () => service.folder(id).dir;
  }

  error(error: ErrorRecord): { code: string; message: string } {
    const { code, message } = publicError(error);
    return { code, message: message.replaceAll(this.#dir(), 'the project folder') };
  }

  message(message: Message): Message {
    return this.#hidesData ? { ...message, data: undefined } : message;
  }

  shows({ type, roleId }: SystemEvent): boolean {
    return !this.#onlyRole || !roleId || roleId === this.#onlyRole || type.startsWith('wait.');
  }

  event(event: SystemEvent): object {
    if (event.type === 'model.text') return event;
    return {
      ...event,
      ...('error' in event && event.error && { error: this.error(event.error) }),
      ...('message' in event && { message: this.message(event.message) }),
      ...('reply' in event && { reply: this.message(event.reply) }),
      ...(event.type === 'tool.started' && !this.showsTools && { call: { id: event.call.id, name: event.call.name } }),
      // What a tool throws is its result too.
      ...(event.type === 'tool.ended' && (!this.showsTools || event.error) && { result: undefined }),
    };
  }
}
