// Small models put their own words in the tag that they see around those of others, often under another's name.
import type { TextFilter } from '../../runtime/scope/model-call.ts';

const OPENING = /^(?:\s*(?:<|&lt;)speaker name="[^"\n]{0,200}"[^>\n]{0,200}>)+/;
const CLOSING = /(?:<|&lt;)\/speaker>/g;

const OPENINGS = ['<speaker name="', '&lt;speaker name="'];
const UNFINISHED_OPENING = /^(?:<|&lt;)speaker name="[^\n]{0,401}$/;
const UNFINISHED_CLOSING = /(?:<|&(?:l(?:t;?)?)?)(?:\/[a-z]{0,7})?$/;

export function untagged(text: string): string {
  return OPENING.test(text) ? text.replace(OPENING, '').replace(CLOSING, '').trim() : text;
}

const mayOpen = (text: string): boolean =>
  OPENINGS.some((opening) => opening.startsWith(text)) || UNFINISHED_OPENING.test(text);

/** Makes streamed pieces add up to what `untagged` gives. It holds back only what may yet turn out to be a tag. */
export function untagging(): TextFilter {
  let state: 'unknown' | 'plain' | 'opened' | 'speaking' = 'unknown';
  let held = '';
  return (piece) => {
    if (state === 'plain') return piece ?? '';
    const isEnd = piece === undefined;
    held += piece ?? '';
    if (state === 'unknown') {
      const rest = held.replace(OPENING, '');
      if (!isEnd && mayOpen(rest.trimStart())) return '';
      state = rest === held ? 'plain' : 'opened';
      if (state === 'plain') return held;
      held = rest;
    }
    held = held.replace(CLOSING, '');
    if (state === 'opened') held = held.trimStart();
    const shown = (isEnd ? held : held.replace(UNFINISHED_CLOSING, '')).trimEnd();
    if (shown) state = 'speaking';
    held = held.slice(shown.length);
    return shown;
  };
}
