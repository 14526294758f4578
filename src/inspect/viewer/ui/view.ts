import type { Status } from '../protocol.ts';
import { isOpen, NEVER } from './moments.ts';
import { go } from './route.ts';
import type { Connection } from './server.ts';
import type { Actor, Span, Story } from './story.ts';

/** One moment of a run, as every panel gets it. */
export interface View {
  readonly runId: string;
  readonly connection: Connection;
  readonly story: Story;
  /** The index of the event. */
  readonly position: number;
  readonly isLatest: boolean;
  readonly actor: Actor;
  readonly status: Status | undefined;
  readonly now: number;
}

/** At the last event, the page keeps up with new ones. */
export const seek = ({ events, dropped }: Story, position: number): void =>
  go({ at: position >= events.length - 1 ? undefined : String(dropped + Math.max(0, position) + 1) });

export function positionOf({ events, dropped }: Story, at: string | undefined): number {
  const wanted = Number.parseInt(at ?? '', 10) - dropped - 1;
  return Math.min(events.length - 1, Number.isNaN(wanted) ? NEVER : Math.max(0, wanted));
}

/** A turn that was not seen to start begins at the same event as its first call. */
export const idOf = ({ dropped }: Story, { kind, since }: Span): string => `${kind}-${dropped + since + 1}`;

export const showDetails = (story: Story, span: Span): void => go({ open: idOf(story, span) });

/** What is under way fares as the run does: it is not running if nobody drives the run. */
export function statusOf(span: Span, { position, status = 'running' }: Pick<View, 'position' | 'status'>): string {
  if (span.until <= position) return span.outcome ?? 'done';
  if (span.kind === 'wait' || span.inner.some((inner) => inner.kind === 'wait' && isOpen(inner, position))) {
    return 'waiting';
  }
  if (status === 'waiting' && span.kind === 'model') return 'running';
  return ['waiting', 'killed', 'suspended', 'sleeping', 'unknown'].includes(status) ? status : 'running';
}
