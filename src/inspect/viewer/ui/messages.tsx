import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Message } from '../../../../machines/message.ts';
import { duration, number } from './format.ts';
import { countBy, isOpen, latestBy } from './moments.ts';
import { Data, Files, Fold, Pill, Text, useBottom, Value } from './parts.tsx';
import type { ErrorLine, Line, Span, Story } from './story.ts';
import { showDetails, statusOf, type View } from './view.ts';
import { Question } from './wait.tsx';

const [PAGE, STREAMS, STREAMED_CHARACTERS] = [60, 12, 700];

interface CardProps {
  readonly story: Story;
  readonly kind: string;
  readonly from: string;
  readonly about?: string;
  readonly aside: ComponentChildren;
  readonly children: ComponentChildren;
}

const Card = ({ story, kind, from, about, aside, children }: CardProps) => (
  <article class={`line ${kind}`} data-color={story.colorOf(from)}>
    <div class="head">
      <b>{from}</b>
      <span class="about" title={about}>
        {about}
      </span>
      {aside}
    </div>
    {children}
  </article>
);

export function MessageBody({ message, room }: { message: Message; room?: number }) {
  const { content, data, files, interrupted, capped } = message;
  return (
    <>
      {content === '' && data !== undefined ? <Value value={data} room={room} /> : <Text text={content} room={room} />}
      <Files files={files} />
      {content !== '' && <Data value={data} />}
      <Pill status={interrupted ? 'interrupted' : capped && 'capped'} />
    </>
  );
}

function Failure({ story, line: { error, role, span, stack } }: { story: Story; line: ErrorLine }) {
  const place = span && span.kind !== 'turn' ? `${span.kind} ${span.name}` : undefined;
  return (
    <article class="line error">
      <div class="head">
        {role && !error.message.startsWith(role) && <b>{role}</b>}
        <span class="about">{[place, error.code].filter(Boolean).join(' · ')}</span>
        {span && (
          <button type="button" class="link" onClick={() => showDetails(story, span)}>
            Details
          </button>
        )}
      </div>
      <Text text={error.message} />
      {stack && (
        <Fold title="stack">
          <Text text={stack} room={10} code />
        </Fold>
      )}
    </article>
  );
}

function Entry({ view, line }: { view: View; line: Line }) {
  const { story } = view;
  const time = <time>{duration(line.at - story.start)}</time>;
  switch (line.kind) {
    case 'message': {
      const { message, to } = line;
      const about = to.length > 0 ? `${message.cause} → ${to.join(', ')}` : message.cause;
      return (
        <Card story={story} kind="message" from={message.from} about={about} aside={time}>
          <MessageBody message={message} />
        </Card>
      );
    }
    case 'wait': {
      const from = line.role ?? story.root.name;
      return (
        <Card
          story={story}
          kind={`wait ${statusOf(line.span, view)}`}
          from={from}
          about={`waits for ${line.span.name}`}
          aside={time}
        >
          <Question view={view} span={line.span} />
        </Card>
      );
    }
    case 'output':
      return (
        <Card story={story} kind="output" from={story.root.name} about="is done" aside={time}>
          <Data title="output" value={line.value} />
        </Card>
      );
    case 'error':
      return <Failure story={story} line={line} />;
    case 'note':
      return (
        <div class={line.isWarning ? 'note warning' : 'note'} data-color={story.colorOf(line.role)}>
          {line.role && <b>{line.role} </b>}
          <Text text={line.text} />
          <Data value={line.data} />
        </div>
      );
  }
}

function Stream({ view: { story, position }, call }: { view: View; call: Span }) {
  const text = latestBy(call.texts, position)?.text ?? '';
  const aside = (
    <button type="button" class="link" onClick={() => showDetails(story, call)}>
      Details
    </button>
  );
  const about = [call.name, call.detail].filter(Boolean).join(' ');
  return (
    <Card story={story} kind="streaming" from={call.actor.name} about={about} aside={aside}>
      <p class="text code">{text.length > STREAMED_CHARACTERS ? `…${text.slice(-STREAMED_CHARACTERS)}` : text}</p>
    </Card>
  );
}

export function MessageList({ view }: { view: View }) {
  const { story, position, isLatest } = view;
  const [length, setLength] = useState(PAGE);
  const count = countBy(story.lines, position);
  const first = Math.max(0, count - length);
  // A question stays within reach, however much is said after it.
  const asked = story.lines.filter((line, at) => at < first && line.kind === 'wait' && isOpen(line.span, position));
  const lines = [...asked, ...story.lines.slice(first, count).filter((line) => isOpen(line, position))];
  const calls = story.calls.filter((call) => isOpen(call, position) && statusOf(call, view) === 'running');
  return (
    <div id="messages" class="scroll" ref={useBottom(isLatest || position)}>
      {first > 0 && (
        <button id="earlier" class="more" type="button" onClick={() => setLength(length + PAGE)}>
          {number(first)} earlier
        </button>
      )}
      {lines.map((line) => (
        <Entry key={`${line.kind} ${story.dropped + line.since}`} view={view} line={line} />
      ))}
      {calls.slice(0, STREAMS).map((call) => (
        <Stream key={call.since} view={view} call={call} />
      ))}
      {calls.length > STREAMS && <p class="note">{number(calls.length - STREAMS)} more calls are in the timeline.</p>}
    </div>
  );
}

export const Messages = ({ view }: { view: View }) => (
  <aside class="panel" aria-label="Messages">
    <div class="bar">
      <h2>Messages</h2>
    </div>
    <MessageList view={view} />
  </aside>
);
