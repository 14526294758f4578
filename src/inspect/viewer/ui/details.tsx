import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Attachment } from '../../../../machines/message.ts';
import { duration, money, number, timeOf } from './format.ts';
import { MessageBody } from './messages.tsx';
import { ModelCall } from './model-call.tsx';
import { Files, Pill, Text, Value } from './parts.tsx';
import { go } from './route.ts';
import type { Span } from './story.ts';
import { usageOf } from './timeline.tsx';
import { showDetails, statusOf, type View } from './view.ts';
import { Question } from './wait.tsx';

const ROOM = 10;

const Part = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <section class={`part ${title.toLowerCase()}`}>
    <h3>{title}</h3>
    {children}
  </section>
);

function withParts(total: number, parts: Record<string, number>): string {
  const named = Object.entries(parts).flatMap(([name, count]) => (count > 0 ? [`${number(count)} ${name}`] : []));
  return `${number(total)}${named.length > 0 ? ` (${named.join(', ')})` : ''}`;
}

function Facts({ view, span }: { view: View; span: Span }) {
  const { actor, started, ended } = span;
  const usage = usageOf(span, view.position);
  const named = [ended, started].find((event) => event?.type === 'model.ended' || event?.type === 'model.started');
  const facts = {
    Role: actor.role,
    Model: named?.model,
    Started: timeOf(started.at),
    Time: duration((ended?.at ?? view.now) - started.at),
    'Tokens in':
      usage &&
      withParts(usage.inputTokens, { cached: usage.cachedInputTokens, 'written to the cache': usage.cacheWriteTokens }),
    'Tokens out': usage && withParts(usage.outputTokens, { reasoning: usage.reasoningTokens }),
    Cost: usage && (usage.usd > 0 ? money(usage.usd) : 'no price'),
  };
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([term, value]) =>
          value && (
            <div key={term}>
              <dt>{term}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Body({ view, span }: { view: View; span: Span }) {
  const { kind, started, ended, message, error } = span;
  const failure = error && (
    <Part title="Error">
      <Text text={`${error.code ?? error.name}: ${error.message}`} room={ROOM} />
    </Part>
  );
  if (kind === 'model') return <ModelCall view={view} span={span} failure={failure} />;
  return (
    <div class="scroll padded">
      {kind === 'wait' && (
        <Part title="Question">
          <Question view={view} span={span} />
        </Part>
      )}
      {message && (
        <Part title="Message">
          <MessageBody message={message} room={ROOM} />
        </Part>
      )}
      {started.type === 'tool.started' && kind === 'tool' && (
        <Part title="Arguments">
          <Value value={started.call.arguments} room={ROOM} />
        </Part>
      )}
      {kind === 'turn' && ended && 'reply' in ended && (
        <Part title="Reply">
          <MessageBody message={ended.reply} room={ROOM} />
        </Part>
      )}
      {ended?.type === 'tool.ended' && !error && (
        <Part title="Result">
          <Text text={ended.result ?? ''} room={ROOM} code />
          <Files files={ended.value as Attachment[] | undefined} />
        </Part>
      )}
      {ended?.type === 'step.ended' && ended.value !== undefined && (
        <Part title="Result">
          <Value value={ended.value} room={ROOM} />
        </Part>
      )}
      {failure}
    </div>
  );
}

/** A row of the timeline as it is now, wherever the slider stands. */
export function Details({ view, span }: { view: View; span: Span }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const alike = view.story.spans.filter(({ kind }) => kind === span.kind);
  const place = alike.indexOf(span);
  const turnTo = (label: string, sign: string, other: Span | undefined) => (
    <button
      type="button"
      aria-label={label}
      title={label}
      disabled={!other}
      onClick={() => other && showDetails(view.story, other)}
    >
      {sign}
    </button>
  );
  const noun = span.kind === 'model' || span.kind === 'tool' ? `${span.kind} call` : span.kind;
  return (
    <dialog
      id="details"
      class={span.kind}
      ref={dialog}
      closedby="any"
      aria-labelledby="details-title"
      onClose={() => go({ open: undefined })}
    >
      <form class="bar" method="dialog">
        <h2 id="details-title">
          {[span.kind, span.name, span.kind !== 'tool' && span.detail].filter(Boolean).join(' · ')}
        </h2>
        <Pill id="details-status" status={statusOf(span, view)} />
        <small>
          {number(place + 1)} of {number(alike.length)}
        </small>
        {turnTo(`Previous ${noun}`, '‹', alike[place - 1])}
        {turnTo(`Next ${noun}`, '›', alike[place + 1])}
        <button type="submit" autofocus>
          Close
        </button>
      </form>
      <Facts view={view} span={span} />
      <Body key={span.kind === 'model' || span.since} view={view} span={span} />
    </dialog>
  );
}
