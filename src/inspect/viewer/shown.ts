import type { StateValue } from 'xstate';
import type { Json } from '../../../machines/message.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import { toJson } from '../../runtime/base/json.ts';
import type { Controls } from '../../runtime/core/effects.ts';
import type { Chart } from '../../runtime/core/session.ts';
import type { Private } from '../../runtime/journal/entries.ts';
import { copyContext } from '../../runtime/xstate/context.ts';
import type { Lighting, ShownEvent } from './protocol.ts';

/** Steps read whole files, and would crowd the events out of a viewer's memory. */
const MAX_STEP_CHARACTERS = 100_000;

/** What a run in memory gives need not be JSON. */
function copyOf(value: unknown): Json | undefined {
  try {
    return toJson(value, 'It');
  } catch {
    return copyContext(value);
  }
}

function resultOf(event: SystemEvent, hidden: (() => Private) | undefined): Json | undefined {
  if (event.type === 'run.ended') return event.status === 'done' ? copyOf(event.output) : undefined;
  if (!/^(model|tool|step)\.ended$|^wait\.closed$/.test(event.type)) return undefined;
  const { value } = Object(hidden?.()?.result);
  if (event.type === 'tool.ended') return value?.files;
  const copy = copyOf(value);
  const length = event.type === 'step.ended' ? (JSON.stringify(copy)?.length ?? 0) : 0;
  return length > MAX_STEP_CHARACTERS ? `[${length} characters of JSON, which is more than the viewer keeps]` : copy;
}

/** The event with its result, which listeners do not get. Nothing else of `hidden` is shown: it has the caller's context. */
export function shown(event: SystemEvent, hidden?: () => Private): ShownEvent {
  const { output: _, object: __, ...rest } = event as SystemEvent & { output?: unknown; object?: unknown };
  try {
    return { ...(rest as SystemEvent), value: resultOf(event, hidden) };
  } catch {
    // A getter in a result has thrown, and this is called in the middle of the run's step.
    return rest as SystemEvent;
  }
}

/** Prepares a system's events in the middle of its steps, since a result may be changed before listeners get its event. */
export function watchEvents(
  { chartWatchers, eventWatchers }: Controls,
  light: (chart: Chart, state: StateValue) => Lighting | undefined,
): { shownOf(event: SystemEvent): ShownEvent; stop(): void } {
  const prepared = new WeakMap<SystemEvent, ShownEvent>();
  /** Its `state` event comes next. */
  let stepping: Chart | undefined;
  const onChart = (chart: Chart): void => {
    stepping = chart;
  };
  const onEvent = (event: SystemEvent, hidden?: () => Private): void => {
    const lighting = event.type === 'state' && stepping && light(stepping, event.state);
    prepared.set(event, lighting ? { ...event, ...lighting } : shown(event, hidden));
  };
  chartWatchers.add(onChart);
  eventWatchers.add(onEvent);
  return {
    shownOf: (event) => prepared.get(event) ?? shown(event),
    stop() {
      chartWatchers.delete(onChart);
      eventWatchers.delete(onEvent);
    },
  };
}
