import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { ModelError, memoryStore } from 'rolechart';
import { traceSystem } from 'rolechart/inspect';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { actor, echo, manualClock, never, settle, testSystem } from '../support.ts';
import { asking, eventually, forecast, forecaster } from './support.ts';

function recorder() {
  const exporter = new InMemorySpanExporter();
  const spans = () => exporter.getFinishedSpans();
  const pathOf = ({ name, parentSpanContext: parent }) =>
    parent ? `${pathOf(spans().find((span) => span.spanContext().spanId === parent.spanId))} > ${name}` : name;
  return {
    tracerProvider: new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
    spans,
    span: (name) => spans().find((span) => span.name === name),
    paths: () => spans().map(pathOf),
  };
}

async function traced(systemOptions, options) {
  const [system, recording] = [testSystem(systemOptions), recorder()];
  const tracing = await traceSystem(system, { tracerProvider: recording.tracerProvider, ...options });
  return { system, tracing, ...recording };
}

const talker = actor('Alice', ({ model }) => model.text('x'));

test('a run, its turns, their model calls and their tools are spans by the GenAI conventions', async () => {
  const { system, spans, span, paths } = await traced({ model: scripted(forecast) });
  await system.start(asking(forecaster()), 'private question', { id: 'r1', context: 'private user' }).result;
  const turn = 'invoke_workflow desk > invoke_agent Alice';
  expect(paths()).toEqual([
    `${turn} > chat scripted`,
    `${turn} > execute_tool weather`,
    `${turn} > chat scripted`,
    turn,
    'invoke_workflow desk',
  ]);
  expect(span('chat scripted')).toMatchObject({
    kind: SpanKind.CLIENT,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': 'scripted',
      'gen_ai.conversation.id': 'r1',
      'gen_ai.usage.input_tokens': 1200,
      'gen_ai.usage.output_tokens': 7,
    },
  });
  expect(span('execute_tool weather')).toMatchObject({
    kind: SpanKind.INTERNAL,
    attributes: { 'gen_ai.tool.name': 'weather', 'gen_ai.tool.call.id': 'call_1', 'gen_ai.agent.name': 'Alice' },
  });
  expect(span('invoke_workflow desk').attributes).toMatchObject({ 'gen_ai.workflow.name': 'desk' });
  expect(JSON.stringify(spans().map(({ attributes }) => attributes))).not.toContain('private');
});

test('with `text`, spans have what was said', async () => {
  const { system, span } = await traced({ model: scripted(forecast) }, { text: true });
  await system.spawn(forecaster()).ask('Rain?');
  const { attributes } = span('invoke_agent Alice');
  expect(JSON.parse(attributes['gen_ai.input.messages'])).toEqual([
    { role: 'user', parts: [{ type: 'text', content: 'Rain?' }] },
  ]);
  expect(attributes['gen_ai.output.messages']).toContain('private answer');
  expect(span('execute_tool weather').attributes).toMatchObject({
    'gen_ai.tool.call.arguments': '{"city":"private Oslo"}',
    'gen_ai.tool.call.result': 'private rain',
  });
});

test('a turn is under the tool or the turn that asked for it, and runs side by side stay apart', async () => {
  const model = scripted(({ messages }) => forecast[messages.at(-1).role === 'tool' ? 1 : 0]);
  const { system, spans, paths } = await traced({ model });
  const boss = actor('Boss', (scope) => scope.spawn(echo('Child')).ask('x'));
  const desk = asking(forecaster(async (_, scope) => (await scope.ask(boss, 'x')).content));
  await Promise.all(['r1', 'r2'].map((id) => system.start(desk, 'go', { id }).result));
  const path =
    'invoke_workflow desk > invoke_agent Alice > execute_tool weather > invoke_agent Boss > invoke_agent Child';
  expect(paths().filter((found) => found.endsWith('Child'))).toEqual([path, path]);
  const pairs = spans().map((span) => `${span.spanContext().traceId} ${span.attributes['gen_ai.conversation.id']}`);
  expect([new Set(pairs).size, new Set(pairs.map((pair) => pair.split(' ')[0])).size]).toEqual([2, 2]);
});

test("a failure marks each span that it ends with the error's code, and not its text", async () => {
  const { system, spans } = await traced({ model: scripted([new ModelError('quota', 'private reason')]) });
  await expect(system.start(asking(talker), 'go').result).rejects.toThrow();
  expect(spans().map(({ status, attributes }) => [status, attributes['error.type']])).toEqual(
    Array(3).fill([{ code: SpanStatusCode.ERROR }, 'quota']),
  );
});

test('an interrupt is no error, a retry is an event, and times are those of the events', async () => {
  const clock = manualClock(1_800_000_000_000);
  const retry = { attempt: 1, delayMs: 5, error: { name: 'ModelError', code: 'server', message: 'x' } };
  const model = { name: 'slow', call: (_, { onRetry }) => never(onRetry(retry)) };
  const { system, spans, span } = await traced({ clock, model });
  const alice = system.spawn(talker);
  const reply = alice.ask('x');
  await clock.advance(3000);
  await Promise.all([alice.interrupt(), reply, settle()]);
  expect(
    spans().map(({ status, attributes, duration }) => [status.code, attributes['rolechart.status'], duration]),
  ).toEqual(Array(2).fill([SpanStatusCode.UNSET, 'interrupted', [3, 0]]));
  expect(span('chat slow').events).toMatchObject([{ name: 'rolechart.retry', attributes: { 'error.type': 'server' } }]);
});

test('a suspended run ends its spans, and a resumed one has a trace of the same shape', async () => {
  const [store, desk] = [memoryStore(), asking(talker)];
  const before = await traced({ store, model: scripted(never) });
  before.system.start(desk, 'go', { id: 'r1' });
  await eventually(() => expect(before.system.eventsOf('model.started')).toHaveLength(1));
  await before.system.stop();
  expect(before.spans().map(({ attributes }) => attributes['rolechart.status'])).toEqual(Array(3).fill('suspended'));
  const after = await traced({ store, model: scripted(['ok']) });
  await after.system.open(desk, 'r1').result;
  expect(after.paths()).toEqual(before.paths());
});

test('each turn of a conversation is a trace, in the global provider by default, until unsubscribed', async () => {
  const { tracerProvider, paths, spans } = recorder();
  trace.setGlobalTracerProvider(tracerProvider);
  onTestFinished(() => trace.disable());
  const system = testSystem();
  const tracing = await traceSystem(system);
  const chat = system.open(echo('Alice'), 'c1');
  for (const text of ['one', 'two']) await chat.ask(text);
  tracing.unsubscribe();
  await chat.ask('three');
  expect(paths()).toEqual(['invoke_agent Alice', 'invoke_agent Alice']);
  expect(spans()[1].attributes['gen_ai.conversation.id']).toBe('c1');
});
