import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Checked, Trace } from '../protocol.ts';
import { Picture, reveal } from './chart.tsx';
import { counted } from './format.ts';
import { Header } from './header.tsx';
import { MessageList } from './messages.tsx';
import { latestBy } from './moments.ts';
import { Pill, Tabs, Text } from './parts.tsx';
import { hrefOf } from './route.ts';
import { seek, type View } from './view.ts';

const Coverage = ({ chart: { name, picture, untaken } }: { chart: Checked['charts'][number] }) => (
  <div class="coverage">
    <div class="padded">
      <h3>{name}</h3>
      <small>
        {untaken.length === 0
          ? 'Every transition was taken.'
          : `${counted(untaken.length, 'transition')} that no schedule took:`}
      </small>
      <ul>
        {untaken.map((transition) => (
          <li>✕ {transition}</li>
        ))}
      </ul>
    </div>
    <figure>
      <Picture name={picture} />
    </figure>
  </div>
);

export const CheckPage = ({ checks }: { checks: readonly Checked[] }) => (
  <div id="check-page">
    <Header>
      <span id="run-name">Check</span>
    </Header>
    {checks.map(({ workflow, passed, verdict, problems, notes, charts }) => (
      <section class="panel checked" aria-label={workflow}>
        <div class="bar">
          <h2>{workflow}</h2>
          <Pill status={passed ? 'passed' : 'failed'} />
          <small title={verdict}>{verdict}</small>
        </div>
        {problems.map(({ run, kind, message }) => (
          <a class="problem" href={hrefOf({ run })}>
            <Pill status={kind} />
            <span class="text">{message}</span>
            <b>Step through it ›</b>
          </a>
        ))}
        {notes.length > 0 && (
          <ul class="notes">
            {notes.map((note) => (
              <li>{note}</li>
            ))}
          </ul>
        )}
        {charts.map((chart) => (
          <Coverage chart={chart} />
        ))}
      </section>
    ))}
  </div>
);

function Lines({ view: { story, position }, trace: { lines } }: { view: View; trace: Trace }) {
  const list = useRef<HTMLDivElement>(null);
  const current = latestBy(lines, position)?.since;
  useLayoutEffect(() => {
    const line = list.current?.querySelector('[aria-current="true"]');
    if (list.current && line) reveal(list.current, line);
  }, [current]);
  return (
    <div id="trace" class="scroll" ref={list}>
      {lines.map(({ text, since }) => (
        <button
          type="button"
          class={`${text.startsWith(' ') ? 'effect' : 'move'} ${since > position ? 'later' : ''}`}
          aria-current={since === current}
          onClick={() => seek(story, since)}
        >
          {text.trim()}
        </button>
      ))}
    </div>
  );
}

export function TracePanel({ view, trace }: { view: View; trace: Trace }) {
  const [tab, setTab] = useState<'trace' | 'messages'>('trace');
  return (
    <aside class="panel" aria-label="Trace">
      <div class="bar">
        <Tabs titles={{ trace: 'Trace', messages: 'Messages' }} chosen={tab} choose={(chosen) => setTab(chosen)} />
      </div>
      <div id="finding">
        <Text text={trace.message} />
        {!trace.reproduced && <small>It did not show again when this schedule was played for the viewer.</small>}
      </div>
      {tab === 'trace' ? <Lines view={view} trace={trace} /> : <MessageList view={view} />}
    </aside>
  );
}
