import { z } from 'zod';
import type { Definition } from '../../runtime/api/runs.ts';
import { onAbort } from '../../runtime/base/async.ts';
import { LatestKeys } from '../latest-keys.ts';
import { isServersFault, problemHeaders, problemOf, Refusal } from '../problems.ts';
import { type Call, type Route, route } from '../route.ts';
import { eventStream, frame } from '../sse.ts';
import { A2A_PATH, A2A_VERSION } from './card.ts';
import { type Reason, RpcError } from './errors.ts';
import { type GivenAnswers, methodsOf } from './methods.ts';

const INTERNAL_ERROR = -32603;

/** By HTTP status, the refusals that A2A has errors of its own for. */
const REASONS = new Map<number, Reason>([
  [404, 'TASK_NOT_FOUND'],
  [409, 'INVALID_PARAMS'],
  [422, 'INVALID_PARAMS'],
]);

const RequestId = z.union([z.string(), z.int(), z.null()]).default(null);
const Envelope = z.object({
  jsonrpc: z.literal('2.0'),
  id: RequestId,
  method: z.string().min(1),
  params: z.unknown().default({}),
});

function checkVersion({ headers, url }: Request): void {
  const [, inQuery] = [...new URL(url).searchParams].find(([name]) => name.toLowerCase() === 'a2a-version') ?? [];
  const version = headers.get('a2a-version') || inQuery || '0.3';
  if (version.split('.', 2).join('.') === A2A_VERSION) return;
  const fix = `Send the header "A2A-Version: ${A2A_VERSION}".`;
  throw new RpcError('VERSION_NOT_SUPPORTED', `The version ${version.slice(0, 20)} is not supported. ${fix}`);
}

async function answer(call: Call, agent: Definition, given: GivenAnswers): Promise<Response> {
  const { request, body, service } = call;
  const envelope = { jsonrpc: '2.0', id: RequestId.safeParse(Object(body).id).data ?? null };
  const over = new AbortController();

  const failure = (thrown: unknown): { status: number; value: object } => {
    if (thrown instanceof RpcError) return { status: 200, value: { ...envelope, error: thrown } };
    const { status, body: problem } = problemOf(thrown);
    if (isServersFault({ status, body: problem })) service.warn('A request failed.', thrown);
    const reason = problem.code === 'chart_changed' ? 'UNSUPPORTED_OPERATION' : REASONS.get(status);
    if (reason) return failure(new RpcError(reason, problem.message));
    return { status, value: { ...envelope, error: { code: INTERNAL_ERROR, message: problem.message } } };
  };

  try {
    const { data } = Envelope.safeParse(body);
    if (!data) throw new RpcError('INVALID_REQUEST', 'Expected one request: { jsonrpc: "2.0", id, method, params }.');
    checkVersion(request);
    const methods = methodsOf(call, agent, given, over.signal);
    const method = Object.hasOwn(methods, data.method) ? methods[data.method] : undefined;
    if (!method) throw new RpcError('METHOD_NOT_FOUND', `The methods are: ${Object.keys(methods).join(', ')}.`);
    const results = method(data.params);
    if (!(Symbol.asyncIterator in results)) return Response.json({ ...envelope, result: await results });
    // A refusal comes before the first event, and is an answer of its own.
    const first = await results.next();
    return eventStream(async function* (signal) {
      onAbort(signal, () => over.abort());
      try {
        yield frame({ ...envelope, result: first.value });
        for await (const result of results) yield frame({ ...envelope, result });
      } catch (error) {
        yield `event: error\n${frame(failure(error).value)}`;
      }
    }, call);
  } catch (error) {
    const { status, value } = failure(error);
    return Response.json(value, { status, headers: problemHeaders(status) });
  }
}

export function a2aRoute(agent: Definition): Route {
  const given: GivenAnswers = new LatestKeys();
  return route({
    id: 'a2a',
    method: 'POST',
    path: A2A_PATH,
    aliases: [`${A2A_PATH}/`],
    summary: 'A2A 1.0, over JSON-RPC.',
    body: z.unknown(),
    holds: 'files',
    result: 'application/json',
    handle: (call) => answer(call, agent, given),
    refuse(error) {
      if (!(error instanceof Refusal && error.fields)) return undefined;
      const reason = error.fields[0]?.path === 'body' ? 'PARSE_ERROR' : 'INVALID_PARAMS';
      return Response.json({ jsonrpc: '2.0', id: null, error: new RpcError(reason, error.message) });
    },
  });
}
