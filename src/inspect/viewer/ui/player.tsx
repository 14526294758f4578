import { useEffect, useState } from 'preact/hooks';
import type { ShownEvent, Trace } from '../protocol.ts';
import { number, stateName } from './format.ts';
import { NEVER } from './moments.ts';
import { go, routeNow } from './route.ts';
import { positionOf, seek, type View } from './view.ts';

const [EVENT_MS, LINE_MS] = [160, 700];
const MARKS = 200;
const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

function subjectOf(event: ShownEvent): string | undefined {
  if (event.type === 'state') return stateName(event.state);
  if ('label' in event) return event.label.action;
  if ('action' in event) return event.action;
  if ('call' in event) return event.call.name;
  if ('wait' in event) return event.wait.name;
  if ('cause' in event) return event.cause;
  if ('message' in event) return event.message.cause;
  if ('status' in event) return event.status;
  return 'name' in event ? event.name : undefined;
}

/** A dialog and a field keep their keys, and the slider moves itself. */
const isTaken = ({ target, altKey, metaKey, ctrlKey, shiftKey }: KeyboardEvent): boolean =>
  altKey ||
  metaKey ||
  ctrlKey ||
  shiftKey ||
  document.querySelector('dialog[open]') !== null ||
  (target instanceof Element && target.matches('textarea, input:not([type="checkbox"])'));

/** The next event in that direction, or in a check, the next at which a line of the trace stands. */
function neighbour(position: number, by: number, trace: Trace | undefined): number {
  if (!trace) return position + by;
  const stops = trace.lines.map(({ since }) => since);
  return by > 0 ? (stops.find((stop) => stop > position) ?? NEVER) : (stops.findLast((stop) => stop < position) ?? 0);
}

export function Player({ view: { story, position, isLatest, connection } }: { view: View }) {
  const { events, dropped, errors } = story;
  const [isPlaying, setPlaying] = useState(false);
  // From the route as it is now, since a key may repeat faster than the page is drawn.
  const step = (by: number): void =>
    seek(story, neighbour(positionOf(story, routeNow().at), by, connection.told.trace));
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const by = STEPS[event.key];
      if (!by || isTaken(event)) return;
      event.preventDefault();
      step(by);
    };
    addEventListener('keydown', onKey);
    const timer = isPlaying ? setInterval(step, connection.told.trace ? LINE_MS : EVENT_MS, 1) : undefined;
    return () => {
      removeEventListener('keydown', onKey);
      clearInterval(timer);
    };
  }, [story, isPlaying]);
  useEffect(() => setPlaying(isPlaying && !isLatest), [isLatest]);
  const play = (): void => {
    if (isLatest) seek(story, 0);
    setPlaying(!isPlaying && events.length > 1);
  };
  const event = events[position];
  return (
    <footer>
      <button id="back" type="button" aria-label="Previous event" onClick={() => step(-1)}>
        ‹
      </button>
      <button id="play" type="button" onClick={play}>
        {isPlaying ? 'Pause' : 'Play'}
      </button>
      <button id="forward" type="button" aria-label="Next event" onClick={() => step(1)}>
        ›
      </button>
      <div id="slider">
        <input
          id="position"
          type="range"
          aria-label="Event"
          max={Math.max(0, events.length - 1)}
          value={position}
          onInput={({ currentTarget }) => seek(story, currentTarget.valueAsNumber)}
        />
        <div class="marks">
          {errors
            .slice(-MARKS)
            .map(
              ({ since, until }) =>
                until === NEVER && <i style={{ left: `${(100 * since) / (events.length - 1)}%` }} />,
            )}
        </div>
      </div>
      <output id="count" for="position">
        {number(dropped + position + 1)} / {number(dropped + events.length)}
      </output>
      <span id="caption">{event && [event.role, event.type, subjectOf(event)].filter(Boolean).join(' · ')}</span>
      <button id="latest" type="button" disabled={isLatest} onClick={() => go({ at: undefined })}>
        Latest
      </button>
    </footer>
  );
}
