/** How one test runner reports. Reading what it prints works through any wrapper, such as make or a container. */
interface Runner {
  /** The failed tests, with names that are the same from run to run. */
  failures(output: string): string[];
  /** How many it says have failed. A list of another length is not trusted. */
  total?(output: string): number;
  /** What it prints when it has not run every test, or has failed for a reason that is no test. */
  incomplete?: RegExp;
  /** The first line of what it says about one failure. */
  heading: RegExp;
}

const all = (text: string, pattern: RegExp): string[] => [...text.matchAll(pattern)].map(([, found = '']) => found);

const sum = (text: string, pattern: RegExp): number => all(text, pattern).reduce((total, n) => total + Number(n), 0);

const after = (text: string, mark: string): string => text.split(mark).slice(1).join('\n');

/** Each name, after the file or package that the last line like `owner` gave. */
function within(lines: readonly string[], owner: RegExp, name: RegExp): string[] {
  let current = '';
  return lines.flatMap((line) => {
    current = owner.exec(line)?.[1] ?? current;
    const found = name.exec(line)?.[1];
    return found ? `${current} > ${found}` : [];
  });
}

function tapFailures(output: string): string[] {
  const parents: string[] = [];
  return output.split(/^(?= *(?:# Subtest: |not ok \d))/m).flatMap((block) => {
    const [, indent = '', kind, name = ''] = /^( *)(# Subtest:|not ok \d+ -) (.*)/.exec(block) ?? [];
    parents.length = indent.length / 4;
    parents.push(name);
    const details = block.split(/^ *\.\.\.$/m, 1)[0] ?? '';
    if (!kind?.startsWith('not') || /# TODO/.test(name) || /^ *type: 'suite'/m.test(details)) return [];
    return [/^ *location: '(.*):\d+:\d+'/m.exec(details)?.[1], ...parents].filter(Boolean).join(' > ');
  });
}

const RUNNERS: Readonly<Record<string, Runner>> = {
  pytest: {
    failures: (output) =>
      all(after(output, 'short test summary info'), /^(?:FAILED|ERROR) ([^\s[]+(?:\[.*?\](?= - |$))?)/gm),
    total: (output) =>
      sum(all(output, /^(?:=+ )?(\d+ [a-z].{0,200}) in [\d.]+s\b/gm).join(), /(\d+) (?:failed|errors?)\b/g),
    incomplete: /^!+ (?:Interrupted|stopping after)/m,
    heading: /^_+ .+ _+$|^=+ .+ =+$/,
  },
  unittest: {
    failures: (output) => all(output, /^={70}\n(?:FAIL|ERROR): (.+)$/gm),
    total: (output) => sum(all(output, /^FAILED \((.*)\)$/gm).join(', '), /(?:^|, )(?:failures|errors)=(\d+)/g),
    heading: /^(?:FAIL|ERROR): /,
  },
  'node --test, as TAP': {
    failures: tapFailures,
    total: (output) => sum(output, /^# (?:fail|cancelled) (\d+)$/gm),
    heading: /^ *(?:not )?ok \d|^1\.\./,
  },
  'node --test': {
    failures: (output) =>
      within(after(output, '✖ failing tests:').split('\n'), /^test at (.*):\d+:\d+$/, /^✖ (.*?)(?: \([\d.]+ms\))?$/),
    heading: /^test at /,
  },
  vitest: {
    failures: (output) => all(output, /^ FAIL {2}(.+)$/gm),
    total: (output) => sum(output, /⎯ Failed (?:Tests|Suites) (\d+) ⎯/g),
    incomplete: /⎯ (?:Unhandled|Source) Errors? /,
    heading: /^ FAIL {2}|^ Test Files /,
  },
  jest: {
    failures: (output) =>
      within(
        (output.split('Summary of all failing tests')[0] ?? '').split('\n'),
        /^FAIL (\S+)/,
        /^ {2}● (?!Console$)(.+)$/,
      ),
    total: (output) =>
      sum(output, /^Tests: +(\d+) failed/gm) +
      all(output.split('Summary of all failing tests')[0] ?? '', /^ {2}● (Test suite failed to run)/gm).length,
    heading: /^ {2}● |^Test Suites: /,
  },
  mocha: {
    failures: (output) =>
      all(after(output, ' failing\n'), /^ {2}\d+\) ((?:.*\n){0,9}?.*):$/gm).map((name) => name.replace(/\n */g, ' > ')),
    total: (output) => sum(output, /^ {2}(\d+) failing$/gm),
    heading: /^ {2}\d+\) /,
  },
  go: {
    failures: (output) => within(output.split('\n').reverse(), /^FAIL\t(\S+)/, /^ *--- FAIL: (\S+)/).reverse(),
    incomplete: /^panic: |\[(?:build|setup) failed\]/m,
    heading: /^--- FAIL: |^(?:FAIL|ok {2})\t/,
  },
  cargo: {
    failures: (output) => all(output, /^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$/gm),
    total: (output) => sum(output, /^test result: FAILED\. \d+ passed; (\d+) failed/gm),
    // Without --no-fail-fast it stops at the first program that fails.
    incomplete: /^(?![\s\S]*\nerror: \d+ targets? failed)/,
    heading: /^---- .+ ----$|^failures:$/,
  },
};

const reportsIn = (output: string): { runner: Runner; failures: string[] }[] =>
  Object.values(RUNNERS)
    .map((runner) => ({ runner, failures: runner.failures(output) }))
    .filter(({ failures }) => failures.length > 0);

/** The tests that failed, or `undefined` unless a runner's report accounts for all of them. */
export function failuresIn(output: string): string[] | undefined {
  const reports = reportsIn(output);
  const isWhole = reports.every(
    ({ runner, failures }) =>
      !runner.incomplete?.test(output) && (runner.total?.(output) ?? failures.length) === failures.length,
  );
  return reports.length > 0 && isWhole ? reports.flatMap(({ failures }) => failures) : undefined;
}

/** Those of `now` that `before` lacks. Two tests may share a name, so each old failure excuses one. */
export function newAmong(now: readonly string[], before: readonly string[]): string[] {
  const left = new Map<string, number>();
  for (const name of before) left.set(name, (left.get(name) ?? 0) + 1);
  return now.filter((name) => {
    left.set(name, (left.get(name) ?? 0) - 1);
    return (left.get(name) as number) < 0;
  });
}

/** Headings of a test that passed, and of a summary, which names the failures again. */
const NO_FAILURE = /^ *ok \d|^failures:$|^=+ /;

/** What the runner says about each of these failures, where that can be told apart. */
export function detailsOf(output: string, failures: readonly string[]): string[] {
  const heading = reportsIn(output)[0]?.runner.heading;
  const parts: string[][] = [];
  for (const line of output.split('\n')) {
    if (heading?.test(line)) parts.push([]);
    parts.at(-1)?.push(line);
  }
  const found = failures.flatMap((name) => {
    const last = name.split(/::| > /).at(-1) as string;
    const part = parts.findLast((lines) => !NO_FAILURE.test(lines[0] ?? '') && lines.slice(0, 2).join().includes(last));
    // Vitest lists the tests that fail alike, and then gives their error once.
    const said = part?.length === 1 ? parts.slice(parts.indexOf(part)).find((lines) => lines.length > 1) : part;
    return said ? said.join('\n').trim() : [];
  });
  return [...new Set(found)];
}
