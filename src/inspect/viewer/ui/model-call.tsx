import { structuredPatch } from 'diff';
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { ModelReply, ModelRequest, PromptMessage, ToolCall } from '../../../runtime/api/model.ts';
import type { CallPrompt } from '../protocol.ts';
import { Counts, Hunks } from './diff.tsx';
import { counted, pretty } from './format.ts';
import { Data, Files, Fold, Pill, Tabs, Text, Value } from './parts.tsx';
import { useJson } from './server.ts';
import type { Shown, Span } from './story.ts';
import type { View } from './view.ts';

const ROOM = 4;

/** Prompts with so little in common take long to compare, and are better read whole. */
const MAX_CHANGED_LINES = 3000;

const NOT_KEPT =
  'No prompt is known for this call. A store has prompts only from a system with keepPrompts: true, or a command with --keep-prompts.';

const ToolCalls = ({ calls = [] }: { calls?: readonly ToolCall[] }) => (
  <>
    {calls.map(({ id, name, arguments: given }) => (
      <div class="tool-call">
        <b>{name}</b> <small>{id}</small>
        <Value value={given} room={ROOM} />
      </div>
    ))}
  </>
);

const filesOf = (message: PromptMessage) => ('files' in message ? message.files : undefined);
const callsOf = (message: PromptMessage) => ('toolCalls' in message ? message.toolCalls : undefined);

function WholePrompt({ request, previous }: { request: ModelRequest; previous?: ModelRequest }) {
  const { messages, schema, tools: _, label: __, ...settings } = request;
  const isNew = useMemo(() => {
    const before = previous?.messages.map((message) => JSON.stringify(message));
    // Each earlier message stands for one, so that "yes" said again is new.
    return messages.map((message) => {
      const place = before?.indexOf(JSON.stringify(message)) ?? 0;
      if (place >= 0) before?.splice(place, 1);
      return place < 0;
    });
  }, [request, previous]);
  return (
    <>
      {messages.map((message, index) => (
        <article class={`prompted ${message.role}`}>
          <h4>
            {message.role} {message.role === 'tool' && <small>{message.toolCallId}</small>}
            {isNew[index] && <Pill status="new" />}
          </h4>
          {message.content !== '' && <Text text={message.content} room={ROOM} code />}
          <Files files={filesOf(message)} />
          <ToolCalls calls={callsOf(message)} />
        </article>
      ))}
      <Data title="schema of the reply" value={schema} />
      {Object.keys(settings).length > 0 && <Data title="settings" value={settings} />}
    </>
  );
}

/** All of a request, as lines to compare. */
function textOf({ messages, tools = [], label: _, ...settings }: ModelRequest): string {
  const lines = messages.flatMap((message) => [
    `[${message.role}]`,
    ...(message.content === '' ? [] : [message.content]),
    ...(filesOf(message) ?? []).map(({ name = '', mediaType, data }) => `file ${name} ${mediaType} ${data.length}`),
    ...(callsOf(message) ?? []).map(({ name, arguments: given }) => `${name}(${JSON.stringify(given)})`),
  ]);
  const before = [
    ...Object.entries(settings).map(([name, value]) => `[${name}] ${pretty(value)}`),
    ...tools.map(({ name, description, parameters }) => `[tool ${name}] ${description} ${JSON.stringify(parameters)}`),
  ];
  return `${[...before, ...lines].join('\n')}\n`;
}

function Changes({ request, previous }: { request: ModelRequest; previous?: ModelRequest }) {
  const lines = useMemo(() => {
    const options = { context: 2, maxEditLength: MAX_CHANGED_LINES };
    const patch = previous && structuredPatch('', '', textOf(previous), textOf(request), '', '', options);
    return patch?.hunks.flatMap(({ oldStart, newStart, lines }) => [`@@ -${oldStart} +${newStart} @@`, ...lines]);
  }, [request, previous]);
  if (!previous) return <p class="empty">No earlier prompt of this role is known.</p>;
  if (!lines) return <p class="empty">Over {counted(MAX_CHANGED_LINES, 'line')} differ from the previous prompt.</p>;
  if (lines.length === 0) return <p class="empty">It is the same as the previous prompt.</p>;
  const { role, action, file } = previous.label;
  return (
    <>
      <p class="since">
        Since the previous prompt of {[role, action, file].filter(Boolean).join(' · ')} <Counts lines={lines} />
      </p>
      <Hunks lines={lines} />
    </>
  );
}

const Tools = ({ request: { tools = [] } }: { request: ModelRequest }) =>
  tools.length === 0 ? (
    <p class="empty">The model was offered no tools.</p>
  ) : (
    tools.map(({ name, description, parameters }) => (
      <article class="prompted">
        <h4>{name}</h4>
        <Text text={description} room={ROOM} />
        <Data title="parameters" value={parameters} />
      </article>
    ))
  );

function Reply({ span: { ended, texts } }: { span: Span }) {
  const reply = ended?.type === 'model.ended' ? (ended.value as ModelReply | undefined) : undefined;
  const text = reply?.text ?? texts.at(-1)?.text ?? '';
  return (
    <>
      {reply?.reasoning && (
        <div class="reasoning">
          <Fold title="Reasoning" open>
            <Text text={reply.reasoning} room={ROOM} />
          </Fold>
        </div>
      )}
      {text !== '' && <p class="text code">{text}</p>}
      <ToolCalls calls={reply?.toolCalls} />
      {reply?.finish === 'length' && <p class="note warning">A token limit cut this reply.</p>}
    </>
  );
}

export function ModelCall({ view, span, failure }: { view: View; span: Span; failure: ComponentChildren }) {
  const [tab, setTab] = useState<'prompt' | 'changes' | 'tools' | 'json'>('prompt');
  const query = new URLSearchParams({ run: view.runId, key: (span.started as Shown<'model.started'>).key });
  // A call that waits for room in the budget has no prompt yet.
  const version = `${span.texts.length > 0} ${span.until}`;
  const { value, fault, isStale } = useJson<CallPrompt>(`prompt.json?${query}`, { version });
  const { request, previous } = (!isStale && value) || {};
  const titles = {
    prompt: 'Prompt',
    changes: 'Changes',
    tools: `Tools${request ? ` (${request.tools?.length ?? 0})` : ''}`,
    json: 'JSON',
  };
  return (
    <div class="columns">
      <section id="prompt">
        <div class="bar">
          <Tabs titles={titles} chosen={tab} choose={(chosen) => setTab(chosen)} />
        </div>
        <div class="scroll padded" key={span.since}>
          {!request && <p class="empty">{isStale ? 'Reading…' : (fault ?? NOT_KEPT)}</p>}
          {request && tab === 'prompt' && <WholePrompt request={request} previous={previous} />}
          {request && tab === 'changes' && <Changes request={request} previous={previous} />}
          {request && tab === 'tools' && <Tools request={request} />}
          {request && tab === 'json' && <Value value={request} room={100} />}
        </div>
      </section>
      <section id="reply">
        <div class="bar">
          <h3>Reply</h3>
        </div>
        <div class="scroll padded" key={span.since}>
          <Reply span={span} />
          {failure}
        </div>
      </section>
    </div>
  );
}
