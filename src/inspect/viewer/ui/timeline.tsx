import { useLayoutEffect, useState } from 'preact/hooks';
import type { Charge } from '../../../runtime/api/model.ts';
import { duration, money, number } from './format.ts';
import { begunBy } from './moments.ts';
import { Pill, useBottom } from './parts.tsx';
import { useRedraw } from './server.ts';
import type { Span } from './story.ts';
import { showDetails, statusOf, type View } from './view.ts';

/** As in the style sheet. Only the rows in sight are in the page. */
const ROW_PX = 26;
const SPARE_ROWS = 4;

/** Quicker steps, such as the reading of a file, would bury the calls. */
const LONG_STEP_MS = 500;

const endOf = ({ until, ended }: Span, { position, now }: View): number =>
  ended && until <= position ? ended.at : now;

/** Of a call, or of a turn's calls. */
export function usageOf(span: Span, position: number): Required<Omit<Charge, 'unsent'>> | undefined {
  const all = [span, ...span.inner].flatMap(({ ended, until }) =>
    ended?.type === 'model.ended' && until <= position ? [ended.usage] : [],
  );
  const sum = (field: Exclude<keyof Charge, 'unsent'>): number =>
    all.reduce((total, usage) => total + (usage[field] ?? 0), 0);
  if (all.length === 0) return undefined;
  return {
    inputTokens: sum('inputTokens'),
    cachedInputTokens: sum('cachedInputTokens'),
    cacheWriteTokens: sum('cacheWriteTokens'),
    outputTokens: sum('outputTokens'),
    reasoningTokens: sum('reasoningTokens'),
    usd: sum('usd'),
  };
}

function Row({ view, span, from, length }: { view: View; span: Span; from: number; length: number }) {
  const { kind, name, detail, started, actor } = span;
  const [usage, status] = [usageOf(span, view.position), statusOf(span, view)];
  const took = endOf(span, view) - started.at;
  return (
    <button
      type="button"
      class={`row ${kind} ${kind === 'turn' || started.replyId === undefined ? 'outer' : ''}`}
      data-color={view.story.colorOf(actor.role)}
      onClick={() => showDetails(view.story, span)}
    >
      <span class="title">
        <em>{kind}</em>
        <b>{name}</b>
        <small>{detail}</small>
        {status !== 'done' && status !== 'running' && <Pill status={status} />}
      </span>
      <span class="number in">{usage && number(usage.inputTokens)}</span>
      <span class="number out">{usage && number(usage.outputTokens)}</span>
      <span class="number cost">{usage && usage.usd > 0 && money(usage.usd)}</span>
      <span class="number">{duration(took)}</span>
      <span class="track">
        <i
          class={status}
          style={{ left: `${(100 * (started.at - from)) / length}%`, width: `${(100 * took) / length}%` }}
        />
      </span>
    </button>
  );
}

export function Timeline({ view }: { view: View }) {
  const { story, position, isLatest } = view;
  const [allSteps, setAllSteps] = useState(false);
  const [list, redraw] = [useBottom(isLatest || position), useRedraw()];
  const [sight, setSight] = useState({ first: 0, count: 0 });
  const matters = (span: Span): boolean =>
    allSteps ||
    span.kind !== 'step' ||
    span.outcome === 'failed' ||
    endOf(span, view) - span.started.at >= LONG_STEP_MS;
  const rows: Span[] = [];
  for (const outer of begunBy(story.outer, position)) {
    if (matters(outer)) rows.push(outer);
    for (const inner of outer.inner) if (inner.since <= position && matters(inner)) rows.push(inner);
  }
  useLayoutEffect(() => {
    const { scrollTop = 0, clientHeight = 0 } = list.current ?? {};
    const first = Math.max(0, Math.floor(scrollTop / ROW_PX) - SPARE_ROWS);
    const count = Math.ceil(clientHeight / ROW_PX) + 2 * SPARE_ROWS;
    if (first !== sight.first || count !== sight.count) setSight({ first, count });
  });
  const shown = rows.slice(sight.first, sight.first + sight.count);
  // The axis spans these rows alone, or in a conversation of days every bar would be a dot.
  const from = Math.min(view.now, ...shown.map(({ started }) => started.at));
  const length = Math.max(1, ...shown.map((span) => endOf(span, view) - from));
  const hasCost = (story.standings.at(-1)?.usd ?? 0) > 0;
  return (
    <section class={hasCost ? 'panel priced' : 'panel'} id="timeline-panel" aria-label="Timeline">
      <div class="bar row">
        <div class="title">
          <h2>Timeline</h2>
          <label>
            <input id="steps" type="checkbox" checked={allSteps} onChange={() => setAllSteps(!allSteps)} /> All steps
          </label>
        </div>
        <span class="number in">Tokens in</span>
        <span class="number out">Out</span>
        <span class="number cost">Cost</span>
        <span class="number">Time</span>
        <span id="axis">
          {shown.length > 0 &&
            [0, 1, 2, 3, 4].map((tick) => <span>{duration(from - story.start + (length * tick) / 4)}</span>)}
        </span>
      </div>
      <div id="timeline" class="scroll" ref={list} onScroll={redraw}>
        <div id="rows" style={{ height: `${rows.length * ROW_PX}px` }}>
          <div style={{ height: `${Math.min(sight.first, rows.length) * ROW_PX}px` }} />
          {shown.map((span) => (
            <Row key={`${span.kind} ${span.since}`} view={view} span={span} from={from} length={length} />
          ))}
        </div>
      </div>
    </section>
  );
}
