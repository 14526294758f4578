import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { COLOR } from '../../charts/svg.ts';
import { Diff } from './diff.tsx';
import { stateName } from './format.ts';
import { countBy, latestBy } from './moments.ts';
import { Tabs } from './parts.tsx';
import { go, type Route } from './route.ts';
import { fetchText, useRedraw } from './server.ts';
import { diffOf, TestRuns, testRunsOf } from './software.tsx';
import type { Actor } from './story.ts';
import { seek, type View } from './view.ts';

/** How far a picture is scaled to fit. Below the least, labels cannot be read, so it scrolls. */
const [LEAST, MOST] = [0.68, 1.15];
const ZOOM = 1.25;
const RECENT_STATES = 8;

/** By name: the picture, or what to say in its place. */
const pictures = new Map<string, SVGSVGElement | string>();

async function load(name: string): Promise<SVGSVGElement> {
  const svg = new DOMParser().parseFromString(await fetchText(name), 'image/svg+xml').firstChild as SVGSVGElement;
  for (const [color, value] of Object.entries(COLOR)) {
    for (const paint of ['fill', 'stroke']) {
      for (const part of svg.querySelectorAll(`[${paint}="${value}"]`)) part.classList.add(`${paint}-${color}`);
    }
  }
  return svg;
}

/** All are fetched as soon as they are named, so that they still show once the process has ended. */
function preload(names: Iterable<string>, redraw: () => void): void {
  for (const name of names) {
    if (pictures.has(name)) continue;
    pictures.set(name, 'Drawing…');
    void load(name)
      .catch(({ message }: Error) => `The chart could not be drawn. ${message}`)
      .then((picture) => {
        pictures.set(name, picture);
        redraw();
      });
  }
}

/** Not `scrollIntoView`, which would also scroll the window. */
export function reveal(panel: Element, part: Element): void {
  const [outer, inner] = [panel.getBoundingClientRect(), part.getBoundingClientRect()];
  const off = (start: number, end: number): number => Math.min(0, start - 40) || Math.max(0, end + 40);
  panel.scrollBy(
    off(inner.left - outer.left, inner.right - outer.right),
    off(inner.top - outer.top, inner.bottom - outer.bottom),
  );
}

export function Picture({ name, lit = [] }: { name: string; lit?: readonly string[] }) {
  const [panel, scale, redraw] = [useRef<HTMLDivElement>(null), useRef(1), useRedraw()];
  const [zoom, setZoom] = useState<number | 'fit'>();
  preload([name], redraw);
  const picture = pictures.get(name);
  // A copy, since a page may show one picture twice.
  const svg = useMemo(
    () => (typeof picture === 'object' ? (picture.cloneNode(true) as SVGSVGElement) : undefined),
    [picture],
  );
  useLayoutEffect(() => {
    const { current: frame } = panel;
    if (!frame || !svg) return;
    if (frame.firstChild !== svg) frame.replaceChildren(svg);
    const { width, height } = svg.viewBox.baseVal;
    const fit = Math.min(MOST, (frame.offsetWidth - 16) / width, (frame.offsetHeight - 16) / height);
    scale.current = zoom === 'fit' ? fit : (zoom ?? Math.max(LEAST, fit));
    Object.assign(svg.style, { width: `${width * scale.current}px`, height: `${height * scale.current}px` });
    for (const group of svg.querySelectorAll('.box, .group')) group.classList.toggle('lit', lit.includes(group.id));
  });
  useLayoutEffect(() => {
    const box = svg?.querySelector('.box.lit');
    if (panel.current && box) reveal(panel.current, box);
  }, [svg, lit.join()]);
  if (!svg) return <p class="empty">{String(picture)}</p>;
  return (
    <>
      <div class="chart scroll" ref={panel} />
      <div class="zoom">
        <button type="button" aria-label="Zoom out" onClick={() => setZoom(Math.max(0.1, scale.current / ZOOM))}>
          −
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => setZoom(Math.min(4, scale.current * ZOOM))}>
          +
        </button>
        <button type="button" onClick={() => setZoom('fit')}>
          Fit
        </button>
      </div>
    </>
  );
}

function StateList({ view: { story, position }, actor }: { view: View; actor: Actor }) {
  const end = countBy(actor.states, position);
  return (
    <div class="empty">
      <ol id="states">
        {actor.states.slice(Math.max(0, end - RECENT_STATES), end).map(({ since, event }) => (
          <li key={since}>
            <button type="button" onClick={() => seek(story, since)}>
              {stateName(event.state)}
            </button>
          </li>
        ))}
      </ol>
      A store holds no charts. To see this one, give --module the file that exports what was run.
    </div>
  );
}

export function ChartPanel({ view, route }: { view: View; route: Route }) {
  const { story, position } = view;
  preload(story.pictures, useRedraw());
  // A conversation has no chart but its role's.
  const actor = view.actor.states.length > 0 ? view.actor : (view.actor.children[0] ?? view.actor);
  const event = latestBy(actor.states, position)?.event;
  const [diff, testRuns] = [diffOf(view), testRunsOf(view)];
  const tab = (route.tab === 'diff' && diff) || (route.tab === 'tests' && testRuns.length > 0) ? route.tab : 'chart';
  const titles = { chart: 'Chart', diff: diff !== undefined && 'Diff', tests: testRuns.length > 0 && 'Tests' };
  return (
    <main class="panel" aria-label="Chart">
      <div class="bar">
        {(titles.diff || titles.tests) && (
          <Tabs titles={titles} chosen={tab} choose={(chosen) => go({ tab: chosen })} />
        )}
        {tab === 'chart' && (
          <>
            <h2 id="chart-title">{actor.name}</h2>
            <span id="chart-state" class="pill">
              {stateName(event?.state)}
            </span>
            <label>
              <input
                id="follow"
                type="checkbox"
                checked={route.actor === undefined}
                onChange={({ currentTarget }) => go({ actor: currentTarget.checked ? undefined : view.actor.path })}
              />
              Follow the work
            </label>
          </>
        )}
      </div>
      {tab === 'diff' && (
        <div class="scroll padded">
          <Diff text={diff ?? ''} />
        </div>
      )}
      {tab === 'tests' && <TestRuns view={view} runs={testRuns} />}
      {tab === 'chart' && event?.picture && <Picture name={event.picture} lit={event.lit} />}
      {tab === 'chart' && event && !event.picture && <StateList view={view} actor={actor} />}
      {tab === 'chart' && !event && <p class="empty">No chart has started yet.</p>}
    </main>
  );
}
