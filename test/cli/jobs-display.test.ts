import { afterEach, expect, test, vi } from 'vitest';
import { openDisplay } from '../../src/cli/display.ts';
import { Progress } from '../../src/cli/progress.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});

/** A terminal that knows the codes for wrapping, for going up a row and for erasing one. */
function terminal(rows, columns) {
  const lines = [''];
  let [row, wraps] = [0, true];
  const newLine = () => {
    lines[++row] ??= '';
  };
  const codes = {
    '\x1b[?7l': () => (wraps = false),
    '\x1b[?7h': () => (wraps = true),
    '\x1b[A': () => (row = Math.max(row - 1, lines.length - rows, 0)),
    '\x1b[2K': () => (lines[row] = ''),
    '\r': () => {},
    '\n': newLine,
  };
  function write(text) {
    for (let rest = text; rest; ) {
      const code = Object.keys(codes).find((each) => rest.startsWith(each));
      if (code) codes[code]();
      else if (lines[row].length < columns) lines[row] += rest[0];
      else if (wraps) lines[++row] = rest[0];
      rest = rest.slice(code?.length ?? 1);
    }
  }
  vi.useFakeTimers({ now: 0 });
  vi.stubEnv('TERM', 'xterm');
  vi.stubGlobal('process', { ...process, stdout: { isTTY: true, rows, columns, write } });
  return () => lines.filter(Boolean);
}

const from = (role, event) => ({ role, roleId: role, at: 0, ...event });
const writes = (file) => from('Engineer', { type: 'model.started', key: file, label: { action: 'WriteCode', file } });

test('a frame that grows, with lines too long for the terminal, leaves only the lasting lines behind', () => {
  const screen = terminal(20, 30);
  const display = openDisplay(new Progress(0), {});
  display.show(from('Engineer', { type: 'progress', text: 'Begun', data: { done: 0, total: 2 } }));
  display.show(from('Engineer', { type: 'action.started', key: 'a', action: 'WriteCode', next: ['Review'] }));
  display.show(writes('a-very-long-name-of-a-file.py'));
  display.show(from('QA', { type: 'role.started' }));
  vi.advanceTimersByTime(2000);
  expect(screen()).toEqual([
    '0:00 Engineer: Begun',
    '· Engineer  idle',
    '    WriteCode a-very-long-name',
    '    next: Review',
    '· QA        idle',
    '0/2 files · 0 tokens · 0:02',
  ]);
  display.close();
  expect(screen()).toEqual(['0:00 Engineer: Begun']);
});

test('more roles than rows leave nothing in the history', () => {
  const screen = terminal(5, 80);
  const display = openDisplay(new Progress(0), {});
  for (let at = 0; at < 9; at++) display.show(from(`Role${at}`, { type: 'role.started' }));
  vi.advanceTimersByTime(1000);
  expect(screen()).toHaveLength(4);
  display.close();
  expect(screen()).toEqual([]);
});
