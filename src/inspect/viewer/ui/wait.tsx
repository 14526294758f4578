import { useState } from 'preact/hooks';
import type { Json } from '../../../../machines/message.ts';
import type { Wait } from '../../../runtime/api/events.ts';
import { Diff } from './diff.tsx';
import { duration, timeOf } from './format.ts';
import { NEVER } from './moments.ts';
import { Data, Value } from './parts.tsx';
import type { Connection } from './server.ts';
import type { Shown, Span } from './story.ts';
import type { View } from './view.ts';

/** The parts of JSON Schema that a form is made from. The system checks the answer against all of it. */
interface Schema {
  readonly type?: string | readonly string[];
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly enum?: readonly Json[];
  readonly const?: Json;
  readonly properties?: Readonly<Record<string, Schema>>;
}

const kindsOf = (schema: Schema): Schema[] =>
  (schema.anyOf ?? schema.oneOf)?.flatMap(kindsOf) ?? [schema.type].flat().map((type) => ({ ...schema, type }));

const choicesOf = (kind: Schema): readonly Json[] =>
  kind.enum ??
  (kind.const !== undefined
    ? [kind.const]
    : kind.type === 'boolean'
      ? [true, false]
      : kind.type === 'null'
        ? [null]
        : []);

function jsonOrText(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function AnswerForm({ wait, connection }: { wait: Wait; connection: Connection }) {
  const [text, setText] = useState('');
  const kinds = kindsOf(wait.schema ?? {});
  const choices = kinds.flatMap(choicesOf);
  const free = kinds.filter((kind) => choicesOf(kind).length === 0);
  // A tool's approval, which may give a reason.
  const hasReason =
    choices.includes(true) &&
    free.every(({ properties }) => properties?.approved && properties.reason) &&
    free.length > 0;
  const isText = free.every(({ type }) => type === 'string');
  const { refused } = connection.told;
  const button = (title: string, value: Json, { isReady = true, isPrimary = true } = {}) => (
    <button
      type="button"
      class={isPrimary ? 'primary' : ''}
      disabled={connection.isSettling || !isReady}
      onClick={(click) => connection.send(click, [{ type: 'answer', waitId: wait.id, value }])}
    >
      {title}
    </button>
  );
  const choice = (value: Json) => {
    if (typeof value !== 'boolean') return button(typeof value === 'string' ? value : JSON.stringify(value), value);
    const title = hasReason ? (value ? 'Approve' : 'Refuse') : value ? 'Yes' : 'No';
    return button(title, hasReason && text !== '' ? { approved: value, reason: text } : value, { isPrimary: value });
  };
  const fields = free.length === 1 && Object.keys(free[0]?.properties ?? {});
  const example =
    fields && fields.length > 0 ? `JSON: { ${fields.map((name) => `"${name}": …`).join(', ')} }` : 'JSON or text';
  return (
    <div class="answer-form">
      {free.length > 0 && (
        <textarea
          rows={hasReason ? 1 : 2}
          aria-label={hasReason ? 'Reason' : 'Answer'}
          placeholder={hasReason ? 'A reason, if you like' : isText ? 'Your answer' : example}
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
      )}
      <div class="buttons">
        {choices.map(choice)}
        {free.length > 0 && !hasReason && button('Send', isText ? text : jsonOrText(text), { isReady: text !== '' })}
      </div>
      {!hasReason && !isText && <Data title="schema" value={wait.schema} />}
      {refused?.command.type === 'answer' && refused.command.waitId === wait.id && (
        <p class="text refusal" role="alert">
          {refused.reason}
        </p>
      )}
    </div>
  );
}

function Asked({ data, room }: { data: Json; room?: number }) {
  const { diff, question, ...rest } = Object(data);
  const others = Object.keys(rest).length > 0 && <Data value={rest} />;
  if (typeof diff === 'string' && diff.startsWith('diff --git ')) {
    return (
      <>
        <Diff text={diff} />
        <Data value={{ question, ...rest }} />
      </>
    );
  }
  if (typeof question !== 'string' || diff !== undefined) return <Value value={data} room={room} />;
  return (
    <>
      <Value value={question} room={room} />
      {others}
    </>
  );
}

/** A wait's question, and its answer or the means to give one. */
export function Question({ view: { connection, position }, span }: { view: View; span: Span }) {
  const { wait, at } = span.started as Shown<'wait.opened'>;
  const ended = span.until <= position ? span.ended : undefined;
  return (
    <>
      {wait.data !== undefined && <Asked data={wait.data} room={3} />}
      {!ended && wait.expiresAt !== undefined && <small>Open until {timeOf(wait.expiresAt)}. </small>}
      {ended && (
        <div class="answer">
          <small>
            {span.outcome === 'done' ? 'Answered' : 'Closed with no answer'} after {duration(ended.at - at)}
          </small>
          {span.outcome === 'done' && <Value value={ended.value} />}
        </div>
      )}
      {span.until === NEVER && connection.takesCommands && <AnswerForm wait={wait} connection={connection} />}
      {span.until === NEVER && !connection.takesCommands && !connection.told.trace && (
        <small>
          To answer it, use <code>rolechart answer</code>, or the viewer of the process that serves it.
        </small>
      )}
    </>
  );
}
