import { useMemo, useState } from 'preact/hooks';
import { number } from './format.ts';
import { Fold } from './parts.tsx';

const [PAGE, OPEN_FILES] = [500, 20];

const KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'hunk', '\\': 'hunk' };

/** The hunks of a unified diff, with the numbers of their lines. */
export function Hunks({ lines }: { lines: readonly string[] }) {
  const [length, setLength] = useState(PAGE);
  let [before, after] = [0, 0];
  const rows = lines.slice(0, length).map((line) => {
    const kind = KINDS[line.charAt(0)];
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (start) [before, after] = [Number(start[1]), Number(start[2])];
    return (
      <div class={kind}>
        <i>{kind !== 'hunk' && kind !== 'added' && before++}</i>
        <i>{kind !== 'hunk' && kind !== 'removed' && after++}</i>
        <span>{line}</span>
      </div>
    );
  });
  return (
    <div class="hunks">
      {rows}
      {lines.length > length && (
        <button type="button" class="more" onClick={() => setLength(length * 4)}>
          {number(lines.length - length)} more lines
        </button>
      )}
    </div>
  );
}

export function Counts({ lines }: { lines: readonly string[] }) {
  const count = (sign: string): string => number(lines.filter((line) => line.startsWith(sign)).length);
  return (
    <span class="counts">
      <ins>+{count('+')}</ins> <del>−{count('-')}</del>
    </span>
  );
}

function filesIn(text: string): { name: string; about: string; lines: string[] }[] {
  return text.split(/^(?=diff --git )/m).map((part) => {
    const all = part.replace(/\n$/, '').split('\n');
    const first = all.findIndex((line) => line.startsWith('@@'));
    const [head, lines] = first < 0 ? [all, []] : [all.slice(0, first), all.slice(first)];
    const name = / "?b\/(.*?)"?$/.exec(head[0] ?? '')?.[1] ?? head[0] ?? '';
    const about = head.flatMap(
      (line) => /^(new file|deleted file|rename from .*|new mode .*|Binary)/.exec(line)?.[0] ?? [],
    );
    return { name, about: about.join(', '), lines };
  });
}

/** As git writes it. */
export function Diff({ text }: { text: string }) {
  const files = useMemo(() => filesIn(text), [text]);
  return (
    <div class="diff">
      {files.map(({ name, about, lines }, index) => {
        const title = (
          <>
            <b>{name}</b> {about} <Counts lines={lines} />
          </>
        );
        return (
          <section key={name} class="card">
            <Fold title={title} open={index < OPEN_FILES}>
              <Hunks lines={lines} />
            </Fold>
          </section>
        );
      })}
    </div>
  );
}
