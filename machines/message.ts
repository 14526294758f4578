export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json | undefined };

/** What roles say to each other. It is frozen JSON, so it can be shared and stored as it is. */
export interface Message<Data = Json | undefined> {
  readonly id: string;
  readonly from: string;
  /** In a hub, only the roles with these names get it. */
  readonly to?: readonly string[];
  /** The action that made it, or `Request` for a caller's. */
  readonly cause: string;
  readonly content: string;
  readonly data?: Data;
  /** The turn that made it. */
  readonly replyId?: string;
  readonly interrupted?: true;
  /** An agent's reply that a limit shaped: it ran out of rounds of tool calls, or its text was cut. */
  readonly capped?: 'rounds' | 'tokens';
}

/** A reply whose `data` has passed the schema that the asker gave. */
export type TypedMessage<Data> = Message<Data> & { readonly data: Data };

/** Wherever a message is taken, a string or a part of one will do. */
export type MessageInput =
  | string
  | (Partial<Omit<Message, 'to' | 'data'>> & {
      readonly content: string;
      readonly to?: string | readonly string[];
      readonly data?: unknown;
    });

/** The cause of a message that comes from a caller. */
export const REQUEST = 'Request';
