import type { z } from 'zod';
import type { Visit } from './thread.ts';

export interface Call<Query = unknown, Body = unknown> extends Visit {
  readonly request: Request;
  readonly query: Query;
  readonly body: Body;
  /** Of the `Idempotency-Key` header. */
  readonly key: string | undefined;
  param(name: string): string;
}

/** Both the router and the OpenAPI document are made from these. */
export interface Route<Query = unknown, Body = unknown, Result = unknown> {
  readonly id: string;
  readonly method: 'GET' | 'POST' | 'DELETE';
  /** With parameters as `{name}`. */
  readonly path: string;
  /** Other paths that lead here, and are not documented. */
  readonly aliases?: readonly string[];
  readonly summary: string;
  readonly query?: z.ZodType<Query>;
  readonly body?: z.ZodType<Body>;
  /** The schema of a JSON result, or the media type of any other. With neither, there is no body. */
  readonly result?: z.ZodType<Result> | string;
  /** The schema of the 200 that `?wait=true` gives in place of the 204. */
  readonly waited?: z.ZodType;
  /** Default 200, or 204 with no result. */
  readonly status?: number;
  /** What may make its body longer than `bodyBytes`: a message's files, or all the messages of a chat. */
  readonly holds?: 'files' | 'history';
  /** It takes an `Idempotency-Key`. */
  readonly keyed?: true;
  /** It takes a file, and reads the body itself. */
  readonly upload?: true;
  handle(call: Call<Query, Body>): Promise<NoInfer<Result> | Response>;
  /** For a protocol that has its own way to refuse a request that cannot be read. */
  refuse?(error: unknown): Response | undefined;
}

export const route = <Query, Body, Result = void>(given: Route<Query, Body, Result>): Route => given as Route;
