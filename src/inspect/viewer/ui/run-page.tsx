import { useEffect } from 'preact/hooks';
import type { Site, Status } from '../protocol.ts';
import { ChartPanel } from './chart.tsx';
import { TracePanel } from './check.tsx';
import { Details } from './details.tsx';
import { counted, duration, money, number } from './format.ts';
import { Header } from './header.tsx';
import { Messages } from './messages.tsx';
import { isOpen, latestBy, NEVER } from './moments.ts';
import { Pill } from './parts.tsx';
import { Player } from './player.tsx';
import { hrefOf, type Route } from './route.ts';
import { type Connection, STOPPED, useConnection, useRedraw } from './server.ts';
import type { Actor } from './story.ts';
import { Timeline } from './timeline.tsx';
import { Tree } from './tree.tsx';
import { idOf, positionOf, seek, type View } from './view.ts';

/** How often the times of what is under way are brought up to date. */
const TICK_MS: Partial<Record<Status, number>> = { running: 250, waiting: 1000 };

function latestStatus({ story, told, isClosed }: Connection): Status | undefined {
  const [own, served] = [story.statusAt(NEVER), told.summary?.status];
  // Events that stop in the middle do not say whether anybody still drives the run.
  const isAtRest = served === 'killed' || served === 'suspended' || served === 'sleeping' || served === 'waiting';
  const isServed = own === undefined || story.dropped > 0 || (isAtRest && (own === 'running' || own === 'suspended'));
  const status = isServed ? served : own;
  return status === 'running' && isClosed ? 'unknown' : status;
}

function viewOf(connection: Connection, runId: string, route: Route): View {
  const { story } = connection;
  const position = positionOf(story, route.at);
  const isLatest = position === story.events.length - 1;
  const status = isLatest ? latestStatus(connection) : story.statusAt(position);
  const goesOn =
    isLatest && !connection.isClosed && !connection.told.trace && (status === 'running' || status === 'waiting');
  const now = Math.max(story.events[position]?.at ?? 0, goesOn && position >= 0 ? connection.now : 0);
  const actor = story.actors.get(route.actor ?? '') ?? story.focus(position);
  return { runId, connection, story, position, isLatest, actor, status, now };
}

function Interrupt({ view: { connection, story, position, isLatest, actor } }: { view: View }) {
  let owner: Actor = actor;
  while (owner.kind === 'chart' && owner.parent) owner = owner.parent;
  const turns = (owner.kind === 'run' ? story.outer : owner.turns).filter(
    (span) => span.kind === 'turn' && isOpen(span, position),
  );
  // By their ids, so that a click that comes late never hits the next turn.
  const commands = turns.map(({ started: { replyId = '' } }) => ({ type: 'interrupt' as const, replyId }));
  return (
    <button
      id="interrupt"
      type="button"
      disabled={!connection.takesCommands || connection.isSettling || !isLatest || turns.length === 0}
      onClick={(click) => connection.send(click, commands)}
    >
      Interrupt {owner.role ?? 'all'}
    </button>
  );
}

/** Goes to the next error, and from the last to the first. */
function ErrorButton({ view: { story, position } }: { view: View }) {
  const errors = story.errors.filter(({ until }) => until === NEVER);
  const next = errors.find(({ since }) => since > position) ?? errors[0];
  return (
    next && (
      <button id="errors" type="button" title="Go to the next error" onClick={() => seek(story, next.since)}>
        {counted(errors.length, 'error')}
      </button>
    )
  );
}

function Totals({ view: { story, position, now } }: { view: View }) {
  const { turns = 0, tokens = 0, usd = 0 } = latestBy(story.standings, position) ?? {};
  const time = duration(now - story.start);
  const totals = { Turns: number(turns), Tokens: number(tokens), ...(usd > 0 && { Cost: money(usd) }), Time: time };
  return (
    <dl id="totals" class="facts">
      {Object.entries(totals).map(([term, value]) => (
        <div key={term}>
          <dt>{term}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function RunPage({ site, route, runId }: { site: Site; route: Route; runId: string }) {
  const connection = useConnection(runId);
  const view = viewOf(connection, runId, route);
  const { story, status, isLatest } = view;
  const { summary, fault, refused, trace } = connection.told;
  const name = summary?.name ?? story.root.name;

  const redraw = useRedraw();
  const tickMs = isLatest && status && !trace ? TICK_MS[status] : undefined;
  useEffect(() => {
    const timer = tickMs && setInterval(redraw, tickMs);
    addEventListener('resize', redraw);
    return () => {
      clearInterval(timer);
      removeEventListener('resize', redraw);
    };
  }, [tickMs]);

  const notices = [
    fault,
    refused?.command.type === 'interrupt' && refused.reason,
    connection.isClosed && STOPPED,
    story.dropped > 0 && `The oldest ${number(story.dropped)} events are no longer kept.`,
  ];
  const opened = route.open === undefined ? undefined : story.spans.find((span) => idOf(story, span) === route.open);
  const actions = (
    <>
      <Totals view={view} />
      {site.kind === 'live' && <Interrupt view={view} />}
    </>
  );
  return (
    <div id="run-page">
      <Header title={name} notice={notices.filter(Boolean).join(' ')} actions={actions}>
        {site.kind !== 'run' && (
          <a id="all-runs" href={hrefOf({ filter: 'all' })}>
            {site.kind === 'check' ? 'Check' : 'Runs'}
          </a>
        )}
        <span id="run-name">{name}</span>
        <code id="run-id" title={runId}>
          {runId}
        </code>
        <Pill id="run-status" status={trace && isLatest ? trace.kind : status} />
        <ErrorButton view={view} />
      </Header>
      <Tree view={view} name={story.kind === 'role' ? 'Conversation' : name} />
      <ChartPanel view={view} route={route} />
      {trace ? <TracePanel view={view} trace={trace} /> : <Messages view={view} />}
      <Timeline view={view} />
      <Player view={view} />
      {opened && <Details view={viewOf(connection, runId, {})} span={opened} />}
    </div>
  );
}
