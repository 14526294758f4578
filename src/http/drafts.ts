import type { EventOf, SystemEvent } from '../runtime/api/events.ts';

type Piece = EventOf<'model.text'>;

/** The text so far of each model call under way in this process. No journal has it, and a page that reloads needs it. */
export class Drafts {
  readonly #byRun = new Map<string, Map<string, Piece>>();

  take(event: SystemEvent): void {
    const { runId } = event;
    if (runId === undefined) return;
    const drafts = this.#byRun.get(runId);
    if (event.type === 'model.text') {
      const before = event.offset === 0 ? '' : drafts?.get(event.key)?.text;
      if (before?.length !== event.offset) return;
      this.#byRun.set(runId, (drafts ?? new Map()).set(event.key, { ...event, text: before + event.text, offset: 0 }));
    } else if (drafts) {
      if (event.type === 'model.ended' || event.type === 'model.retry') drafts.delete(event.key);
      if (drafts.size === 0 || event.type === 'run.suspended' || event.type === 'run.ended') this.#byRun.delete(runId);
    }
  }

  /** One piece for each call, with all of its text. */
  of(runId: string): Piece[] {
    return [...(this.#byRun.get(runId)?.values() ?? [])];
  }

  /** Makes pieces follow on from what one reader has had, with no gap and no overlap. */
  joiner(runId: string): (event: SystemEvent) => SystemEvent | undefined {
    const lengths = new Map<string, number>();
    return (event) => {
      if (event.type === 'model.ended' || event.type === 'model.retry') lengths.delete(event.key);
      if (event.type !== 'model.text') return event;
      const offset = lengths.get(event.key) ?? 0;
      const piece = event.offset > offset ? this.#byRun.get(runId)?.get(event.key) : event;
      const text = piece?.text.slice(offset - piece.offset);
      if (!text) return undefined;
      lengths.set(event.key, offset + text.length);
      return { ...event, text, offset };
    };
  }
}
