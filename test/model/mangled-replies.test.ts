import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readChange } from '../../src/model/code/edit-reply.ts';
import { OutputError } from '../../src/runtime/api/errors.ts';

const LINES = {
  'a.py': (n) => [`def f${n}(x):`, `    y = x + ${n}`, `    return y * ${n}`][n % 3],
  'a.js': (n) => [`function f${n}(x) {`, `  return x + ${n};`, `} // ======= ${n}`][n % 3],
  'a.md': (n) => [`## Part ${n}`, `Some words on ${n}.`, `- item ${n}`][n % 3],
  'a.yml': (n) => [`job${n}:`, `  name: step ${n}`, `  run: make ${n}`][n % 3],
};

const between = (open, middle, close) => (old, fresh) => [open, ...old, middle, ...fresh, close];
const signed = (old, fresh) => [...old.map((line) => `-${line}`), ...fresh.map((line) => `+${line}`)];

const OURS = between('<<<<<<< SEARCH', '=======', '>>>>>>> REPLACE');
const MARKED = [
  between('------- SEARCH', '=======', '+++++++ REPLACE'),
  between('<<<<<<< ORIGINAL', '=======', '>>>>>>> UPDATED'),
  between('<<<<<<< HEAD', '=======', '>>>>>>> fix'),
  between('<<<<<<< SEARCH\n:start_line:3\n-------', '=======', '>>>>>>> REPLACE'),
  between('<search>', '</search>\n<replace>', '</replace>'),
  between('<old_str>', '</old_str>\n<new_str>', '</new_str>'),
  between('SEARCH:', 'REPLACE WITH:', ''),
  between('// Before', '// After', ''),
  between('[[ old code ]]', '[[ new code ]]', '[[ end ]]'),
  between('Find this:\n```', '```\nReplace it with:\n```', '```'),
  signed,
  (old, fresh) => ['--- a/a', '+++ b/a', '@@ -1,2 +1,2 @@', ...signed(old, fresh)],
  (old, fresh) => ['*** Begin Patch', '*** Update File: a', '@@', ...signed(old, fresh), '*** End Patch'],
];
const asData = (old, fresh) => [JSON.stringify({ old_string: old.join('\n'), new_string: fresh.join('\n') })];

const isMarker = (line) => /^(?:<{7}|={7}|>{7})/.test(line);
const atMarkers = (change) => (lines, picks) => {
  let count = 0;
  return lines.flatMap((line) => (isMarker(line) && picks[count++] ? change(line) : line));
};

/** None of these loses what the model meant. */
const MANGLINGS = [
  atMarkers(() => []),
  atMarkers((line) => [line, line]),
  atMarkers((line) => line.slice(1)),
  atMarkers((line) => line[0] + line),
  atMarkers((line) => line.toLowerCase()),
  atMarkers((line) => `${line} `),
  atMarkers((line) => `${line}>`),
  atMarkers((line) => `  ${line}`),
  atMarkers((line) => line.replace(' ', '')),
  (lines) => lines.map((line) => `  ${line}`),
  (lines) => lines.map((line) => `${line}\r`),
  (lines) => [...lines, ...lines],
];

const WRAPPINGS = [
  (lines) => lines,
  (lines) => ['```', ...lines, '```'],
  (lines) => ['Here is the change:', '', '````', ...lines, '````', '', 'That mends it.'],
];

/** A file with one or two places that change, and the text that it is to have then. */
const changes = fc
  .record({
    file: fc.constantFrom(...Object.keys(LINES)),
    length: fc.constantFrom(4, 6, 9, 30, 150),
    places: fc.array(fc.record({ at: fc.nat(), size: fc.integer({ min: 1, max: 2 }), keeps: fc.boolean() }), {
      minLength: 1,
      maxLength: 2,
    }),
  })
  .map(({ file, length, places }) => {
    const lines = Array.from({ length }, (_, n) => LINES[file](n));
    const half = Math.floor(length / 2);
    const edits = places.map(({ at, size, keeps }, index) => {
      const start = index * half + (at % (half - 1));
      const old = lines.slice(start, start + size);
      return { start, old, fresh: [...(keeps ? old : []), LINES[file](start + 3000)] };
    });
    const intended = [...lines];
    for (const { start, old, fresh } of edits.toReversed()) intended.splice(start, old.length, ...fresh);
    return { file, edits, current: `${lines.join('\n')}\n`, intended: `${intended.join('\n')}\n` };
  });

/** Whether the reply was taken. */
function givesIntendedOrRefuses({ file, current, intended }, lines) {
  const text = lines.join('\n');
  try {
    expect(readChange(file, current, { text, finish: 'stop' }), text).toBe(intended);
    return true;
  } catch (error) {
    if (error instanceof OutputError) return false;
    throw error;
  }
}

const taggedWrappings = fc.constantFrom(...WRAPPINGS, (lines) => ['The change:', '```diff', ...lines, '```']);
const ours = ({ edits }) => edits.flatMap(({ old, fresh }) => OURS(old, fresh));
const wrappings = fc.constantFrom(...WRAPPINGS);
const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 1000 });

test('a reply in good form is taken, as edits or whole', () => {
  holds(changes, wrappings, (change, wrap) => {
    expect(givesIntendedOrRefuses(change, wrap(ours(change)))).toBe(true);
    expect(givesIntendedOrRefuses(change, WRAPPINGS[2]([change.intended.trimEnd()]))).toBe(true);
  });
});

test('a mangled reply gives the intended file or a refusal', () => {
  const picks = fc.array(fc.boolean(), { minLength: 6, maxLength: 6 });
  holds(changes, fc.constantFrom(...MANGLINGS), picks, taggedWrappings, (change, mangle, picked, wrap) => {
    const lines = mangle(ours(change), picked);
    // With three markers in a row gone, what is left can be a good reply that means something else.
    fc.pre(lines.length > ours(change).length - 3);
    givesIntendedOrRefuses(change, wrap(lines));
  });
});

test('a reply with edits in another format gives the intended file or a refusal', () => {
  holds(changes, fc.constantFrom(...MARKED, asData), taggedWrappings, (change, format, wrap) => {
    givesIntendedOrRefuses(change, wrap(change.edits.flatMap(({ old, fresh }) => format(old, fresh))));
  });
});

test('an edit in another format is not overlooked beside one of ours, nor inside the whole file', () => {
  holds(changes, fc.constantFrom(...MARKED), wrappings, (change, format, wrap) => {
    const [{ start, old, fresh }, second] = change.edits;
    const inline = change.intended
      .trimEnd()
      .split('\n')
      .toSpliced(start, fresh.length, ...format(old, fresh));
    givesIntendedOrRefuses(change, wrap(second ? [...format(old, fresh), ...OURS(second.old, second.fresh)] : inline));
  });
});
