export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json | undefined };

/** An image, a PDF, a recording or another file in a message. */
export type Attachment = {
  /** In lower case and without parameters, such as `image/png`. */
  readonly mediaType: string;
  /** Base64. */
  readonly data: string;
  readonly name?: string;
};

export interface AttachmentInput extends Omit<Attachment, 'data'> {
  /** Bytes, base64 or a `data:` URL. No other URL is taken, and none is ever fetched. */
  readonly data: string | Uint8Array | ArrayBuffer;
}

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
  readonly files?: readonly Attachment[];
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
  | (Partial<Omit<Message, 'to' | 'data' | 'files'>> & {
      readonly content: string;
      readonly to?: string | readonly string[];
      readonly data?: unknown;
      /** At most 20, of 20 MB in all. */
      readonly files?: readonly AttachmentInput[];
    });

/** The cause of a message that comes from a caller. */
export const REQUEST = 'Request';
