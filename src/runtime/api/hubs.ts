import type { Observable } from 'rxjs';
import type { Message, MessageInput } from '../../../machines/message.ts';
import type { RoleHandle } from './roles.ts';

export interface HubOptions {
  readonly name?: string;
  readonly participants?: readonly RoleHandle[];
  /** Broadcast on opening. */
  readonly announcement?: MessageInput;
  /** Whether the participants' replies are broadcast. Default true. */
  readonly autoBroadcast?: boolean;
}

export interface Hub extends Disposable, AsyncDisposable {
  readonly name: string;
  /** Everything that is published from now on, private messages included. */
  readonly messages$: Observable<Message>;
  add(participant: RoleHandle): void;
  delete(participant: RoleHandle): void;
  setAutoBroadcast(on: boolean): void;
  broadcast(message: MessageInput): Message;
  /** Its participants keep running, and remember what they have heard. */
  close(): void;
}
