import { A2A_VERSION_HEADER } from '@a2a-js/sdk';
import { A2A_ERROR_CODE, A2AError, RequestMalformedError, TaskNotFoundError, toJsonRpcError } from '@a2a-js/sdk/errors';
import {
  type A2ARequestHandler,
  JsonRpcTransportHandler,
  ServerCallContext,
  validateVersion,
} from '@a2a-js/sdk/server';
import type { Definition } from '../../runtime/api/runs.ts';
import { onAbort } from '../../runtime/base/async.ts';
import { problemHeaders, problemOf } from '../problems.ts';
import type { Call } from '../route.ts';
import { eventStream, frame } from '../sse.ts';
import { methodsOf } from './methods.ts';

/** A2A has errors of its own for these, which go with the status 200. */
const TRANSLATED = new Map<number, new (message: string) => Error>([
  [404, TaskNotFoundError],
  [409, RequestMalformedError],
  [422, RequestMalformedError],
]);

/** The SDK parses the call, picks the method and writes the result. */
export async function answerRpc(call: Call, agent: Definition): Promise<Response> {
  const { request, body, service } = call;
  const over = new AbortController();
  const methods = methodsOf(call, agent, over.signal);
  const context = new ServerCallContext({ requestedVersion: request.headers.get(A2A_VERSION_HEADER) || undefined });

  const failure = (thrown: unknown): { status: number; value: object } => {
    const envelope = { jsonrpc: '2.0', id: Object(body).id ?? null };
    if (thrown instanceof A2AError) return { status: 200, value: { ...envelope, error: toJsonRpcError(thrown) } };
    const { status, body: problem } = problemOf(thrown);
    const Translated = TRANSLATED.get(status);
    if (Translated) return failure(new Translated(problem.message));
    if (status === 500) service.warn('A request failed.', thrown);
    return { status, value: { ...envelope, error: { code: A2A_ERROR_CODE.INTERNAL_ERROR, message: problem.message } } };
  };

  // The SDK would send the message of any error as it is, so they are caught before it sees them.
  let caught: { error: unknown } | undefined;
  const watched = Object.entries(methods).map(([name, method]) => [
    name,
    (...given: unknown[]): unknown => {
      const result = method(...given);
      if (result instanceof Promise) {
        result.catch((error) => {
          caught = { error };
        });
      }
      return result;
    },
  ]);

  try {
    validateVersion(context.requestedVersion, await methods.getAgentCard(), 'JSONRPC');
    const transport = new JsonRpcTransportHandler(Object.fromEntries(watched) as A2ARequestHandler);
    const result = await transport.handle(Object(body), context);
    if (caught) throw caught.error;
    // What is left is the SDK's own failure to read the parameters, such as a part that is null.
    if (Object(result).error?.code === A2A_ERROR_CODE.INTERNAL_ERROR) {
      throw new RequestMalformedError('params: is not of the form that this method takes');
    }
    if (!(Symbol.asyncIterator in result)) return Response.json(result);
    // A refusal comes before the first event, and is an answer of its own.
    const first = await result.next();
    return eventStream(async function* (signal) {
      onAbort(signal, () => over.abort());
      try {
        yield frame(first.value);
        for await (const update of result) yield frame(update);
      } catch (error) {
        yield `event: error\n${frame(failure(error).value)}`;
      }
    }, call);
  } catch (error) {
    const { status, value } = failure(error);
    return Response.json(value, { status, headers: problemHeaders(status) });
  }
}
