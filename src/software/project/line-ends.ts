import { diffArrays } from 'diff';

const BOM = '\uFEFF';

/** The cost of a diff grows with the square of this. Past it, the lines are paired in order. */
const MAX_CHANGED_LINES = 2000;

/** For each new line, the end of the old line that it is or replaces. An added line has none. */
function endsKept(old: readonly string[], ends: readonly string[], lines: string[]): (string | undefined)[] {
  const parts = diffArrays([...old], lines, { maxEditLength: MAX_CHANGED_LINES });
  if (!parts) return [...ends];
  let at = 0;
  let replaced: string[] = [];
  return parts.flatMap(({ added, removed, count, value }) => {
    if (added) return value.map((_, index) => replaced[index] ?? replaced.at(-1));
    const own = ends.slice(at, at + count);
    at += count;
    replaced = removed ? own : [];
    return removed ? [] : own;
  });
}

/** `text`, which has LF ends, with the BOM and the line ends of what is `stored`. Added lines get the commoner end. */
export function inStyleOf(stored: string, text: string): string {
  const bom = stored.startsWith(BOM) ? BOM : '';
  const ends = stored.match(/\r?\n/g) ?? [];
  const crlfs = ends.filter((end) => end === '\r\n').length;
  const usual = crlfs > ends.length / 2 ? '\r\n' : '\n';
  const lines = text.split('\n');
  const last = lines.pop();
  const isMixed = crlfs > 0 && crlfs < ends.length;
  const kept = isMixed ? endsKept(stored.slice(bom.length).split(/\r?\n/).slice(0, -1), ends, lines) : [];
  return bom + lines.map((line, at) => line + (kept[at] ?? usual)).join('') + last;
}
