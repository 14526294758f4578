import type { Observable } from 'rxjs';
import { type PromptNote, Prompts } from '../../runtime/journal/prompts.ts';
import type { Pictures } from './pictures.ts';
import {
  type CallPrompt,
  type Command,
  type Frame,
  RUNS_PER_PAGE,
  type RunList,
  type RunQuery,
  type RunSummary,
  type Site,
} from './protocol.ts';
import { mentions, passes } from './tally.ts';

/** Where a viewer gets its runs: a system, a store or the checker. */
export interface Source {
  readonly site: Site;
  readonly pictures: Pictures;
  list(query: RunQuery, signal: AbortSignal): Promise<RunList>;
  /** A string is a frame that is JSON already. */
  follow(runId: string): Observable<Frame | string>;
  prompt(runId: string, key: string): Promise<CallPrompt>;
  command?(runId: string, command: Command): Promise<void>;
  close?(): void;
}

export function pageOf(all: readonly RunSummary[], { search, filter, page }: RunQuery): RunList {
  const found = all.filter((run) => mentions(run, search) && passes(run, filter));
  const end = (page + 1) * RUNS_PER_PAGE;
  return { runs: found.slice(end - RUNS_PER_PAGE, end), hasMore: found.length > end, total: found.length };
}

/** A call that was sent more than once has its last prompt. */
export function promptIn(notes: readonly PromptNote[], key: string): CallPrompt {
  const place = notes.findLastIndex((note) => note.key === key);
  const wanted = notes[place];
  if (!wanted) return {};
  const roleOf = ({ series }: PromptNote): string => series.slice(0, series.lastIndexOf('/'));
  const earlier = notes.slice(0, place).filter((note) => note.key !== key && roleOf(note) === roleOf(wanted));
  const previous = earlier.findLast(({ series }) => series === wanted.series) ?? earlier.at(-1);
  const requestOf = (last: PromptNote): CallPrompt['request'] => {
    const prompts = new Prompts();
    let text = '';
    for (const note of notes.slice(0, notes.indexOf(last) + 1))
      if (note.series === last.series) text = prompts.read(note);
    return JSON.parse(text);
  };
  return { request: requestOf(wanted), previous: previous && requestOf(previous) };
}
