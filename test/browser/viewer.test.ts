import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agent, memoryStore, team } from 'rolechart';
import { startViewer, viewRun } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { AWKWARD, asking, critic, eventually, forecast, forecaster, writer } from '../inspect/support.ts';
import { actor, deferred, echo, manualClock, never, testSystem } from '../support.ts';
import { LIT, visit } from './visit.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

test('a reply streams in beside its lit state, and the button interrupts it', async () => {
  const more = deferred();
  const model = scripted(async (_, { stream }) => {
    stream('Once upon');
    stream(await more);
    return never();
  });
  const system = testSystem({ model });
  const page = await visit(startViewer(system));
  await page.shows('.empty', ['Nothing has happened yet.']);
  system.spawn(echo('Bob'));
  const reply = system.spawn(forecaster()).ask('A story?');
  await page.shows('.streaming p', ['Once upon']);
  more.resolve(' a time');
  await page.shows('.streaming p', ['Once upon a time']);
  await page.shows(LIT, ['thinking']);
  await page.shows('.actor.role', ['Bobidle', 'Alicethinking']);

  await page.click('.actor:has-text("Bob")');
  await page.shows(LIT, ['idle']);
  expect(await page.isDisabled('#interrupt')).toBe(true);
  await page.check('#follow');
  await page.press('Interrupt Alice');
  expect(await reply).toMatchObject({ content: 'Once upon a time', interrupted: true });
  await page.shows('.message p, .message .pill', ['A story?', 'Once upon a time', 'interrupted']);
  await page.shows(LIT, ['idle']);
  await page.served.close();
  await page.shows('#notice', ['Rolechart has stopped. This is the last that it sent.']);
});

test.each([50, 900])('a double click on Interrupt, %i ms apart, ends one turn and not the next', async (delay) => {
  const system = testSystem({ model: scripted(never) });
  const page = await visit(startViewer(system));
  const alice = system.spawn(forecaster());
  for (const text of ['First', 'Second']) alice.ask(text).catch(() => {});
  await page.hover('#interrupt:enabled');
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await page.shows('.row.turn .title', ['turnAliceon Requestinterrupted', 'turnAliceon Request']);
    await page.waitForTimeout(delay);
  }
  await page.waitForSelector('#interrupt:enabled');
  expect(system.eventsOf('turn.ended')).toHaveLength(1);
  await page.click('#interrupt');
  await eventually(() => expect(system.eventsOf('turn.ended')).toHaveLength(2));
});

test('the timeline has each turn, model call and tool call, with its tokens and details', async () => {
  const system = testSystem({ model: scripted(forecast), clock: manualClock() });
  const page = await visit(startViewer(system));
  await system.start(asking(forecaster((_, { step }) => step('look', () => 'private rain'))), 'Rain?').result;
  await page.shows('#run-status', ['done']);
  await page.shows('#rows em', ['turn', 'model', 'tool', 'model']);
  await page.shows('#rows :is(.in, .out)', ['1,230', '11', '1,200', '7', '', '', '30', '4']);
  await page.check('#steps');
  await page.shows('#rows em', ['turn', 'model', 'tool', 'step', 'model']);
  await page.click('.row.tool');
  await page.shows('.part p', ['{\n  "city": "private Oslo"\n}', 'private rain']);
  await page.keyboard.press('Escape');
  await page.click('.row.step');
  await page.shows('.part p', ['private rain']);
});

test.each(['live', 'stored with its prompts', 'stored'])('a model call is shown whole: %s', async (kind) => {
  const usage = { inputTokens: 2000, cachedInputTokens: 1500, outputTokens: 100, reasoningTokens: 60 };
  const replies = [forecast[0], { text: 'Rain.', toolCalls: [], reasoning: 'The tool said so.', usage }];
  const call = async () => ({ text: '', finish: 'stop', ...replies.shift() });
  const [model, store] = [{ name: 'small', usdPerMillion: { input: 1, output: 10 }, call }, memoryStore()];
  const system = testSystem({ model, ...(kind !== 'live' && { store, keepPrompts: kind !== 'stored' }) });
  const live = kind === 'live' && (await startViewer(system));
  await system.open(forecaster(), 'c1').ask('Rain?');
  const page = await visit(live || viewRun(store, 'c1'));
  await page.locator('.row.model').nth(1).click();
  await page.shows('#reply p', ['The tool said so.', 'Rain.']);
  expect(await page.textContent('#details .facts')).toMatch(
    /small.*2,000 \(1,500 cached\).*100 \(60 reasoning\).*\$0\.0030/,
  );
  if (kind === 'stored') return page.shows('#prompt .empty', [expect.stringContaining('keepPrompts')]);
  await page.shows('.prompted:not(.system) h4', ['user ', 'assistant new', 'tool call_1new']);
  await page.shows('.prompted:not(.system) p', ['Rain?', expect.stringContaining('private Oslo'), 'private rain']);
  await page.press('Changes', 'tab');
  const added = ['+[assistant]', '+weather({"city":"private Oslo"})', '+[tool]', '+private rain'];
  await page.shows(':is(.added, .removed) span', added);
  await page.press('Tools (1)', 'tab');
  await page.shows('.prompted :is(h4, p)', ['weather', 'Forecasts.']);
  await page.press('Previous model call');
  await page.shows('#reply .tool-call b', ['weather']);
});

test('an open dialog keeps up with its call, and keeps the arrow keys', async () => {
  const more = deferred();
  const model = scripted(async (_, { stream }) => {
    stream('Once');
    return more;
  });
  const system = testSystem({ model });
  const page = await visit(startViewer(system));
  const reply = system.spawn(forecaster()).ask('A story?');
  await page.click('.row.model');
  await page.shows('#details-status, #reply p', ['running', 'Once']);
  for (const key of ['ArrowLeft', 'ArrowLeft']) await page.keyboard.press(key);
  more.resolve('Once upon a time');
  await reply;
  await page.shows('#details-status, #reply p', ['done', 'Once upon a time']);
  expect(await page.isDisabled('#latest')).toBe(true);
  await page.press('Close');
  await page.keyboard.press('ArrowLeft');
  await page.waitForSelector('#latest:enabled');
});

test('content, data, images and long progress can all be read', async () => {
  const system = testSystem();
  const page = await visit(startViewer(system));
  const long = `${'Still at it. '.repeat(100)}The end.`;
  const files = [
    { mediaType: 'image/png', name: 'dot.png', data: PIXEL },
    { mediaType: 'text/html', name: 'page.html', data: btoa('<script>alert(1)</script>') },
  ];
  const alice = actor('Alice', ({ progress }) => {
    progress(long, { done: 1 });
    return { content: 'Here.', data: { rows: [...Array(200).keys(), 'last'] }, files };
  });
  await system.spawn(alice).ask('Go');
  await page.shows('.note p', [`${long.slice(0, 700)}…`]);
  await page.press('Show all 1,308 characters');
  await page.shows('.note p, .note code', [long, '{"done":1}']);
  await page.click('.message summary');
  await page.click('.message details .link');
  await page.shows('.message p', ['Go', 'Here.', expect.stringContaining('"last"')]);
  await eventually(async () => expect(await page.getByAltText('dot.png').evaluate((img) => img.naturalWidth)).toBe(1));
  const [download] = await Promise.all([page.waitForEvent('download'), page.click('a.file')]);
  expect(download.suggestedFilename()).toBe('page.html');
});

test.each(['live', 'stored'])('a crash is one line, which the button for errors goes to: %s', async (kind) => {
  const store = memoryStore();
  const system = testSystem({ store });
  const live = kind === 'live' && (await startViewer(system));
  const alice = actor('Alice', ({ step }) => step('read', () => Promise.reject(new Error('No such file.'))));
  await expect(system.start(asking(alice), 'Go', { id: 'r1' }).result).rejects.toThrow();
  const page = await visit(live || viewRun(store, 'r1'));
  await page.shows('#run-status, #errors', ['failed', '1 error']);
  await page.shows('.line.error :is(b, p), .note', ['Alice crashed: No such file.']);
  await page.click('#errors');
  await page.shows('#caption', ['Alice · role.crashed']);
  if (!live) return;
  await page.click('.line.error summary');
  await page.shows('.line.error details p', [expect.stringContaining('viewer.test.ts')]);
});

test('what a model or a user wrote stays text, wherever it is shown', async () => {
  const system = testSystem({ model: scripted([AWKWARD.repeat(30)]) });
  const page = await visit(startViewer(system), '#filter=all');
  const run = async ({ model, wait, progress }) => {
    progress(AWKWARD, AWKWARD);
    const text = await model.text(AWKWARD);
    await wait(AWKWARD, { data: { question: AWKWARD } });
    return text;
  };
  const odd = asking(actor(AWKWARD, run, { on: [AWKWARD] }), AWKWARD);
  const { result } = system.start(odd, { content: AWKWARD, cause: AWKWARD }, { id: AWKWARD, owner: AWKWARD });
  await page.shows('td:is(.id, .name, .about, .owner)', Array(4).fill(AWKWARD));
  await page.click('td a');
  await page.fill('textarea', AWKWARD);
  await page.press('Send');
  await result;
  await page.click('.message .link');
  await page.shows('#messages p', [...Array(4).fill(AWKWARD), AWKWARD.repeat(30)]);
  await page.shows('.actor b', [AWKWARD, AWKWARD]);
  await page.click('.actor.role');
  await page.shows(LIT, ['idle']);
  expect(await page.textContent('.chart')).toContain('<img');
  await page.click('.row.model');
  await page.shows('.prompted.user p', [AWKWARD]);
  expect(await page.locator('img').count()).toBe(1);
});

test('a stored run is stepped through, and its URL keeps the actor, the position and the dialog', async () => {
  const [store, definition] = [memoryStore(), team({ name: 'newsroom', roles: [writer, critic] })];
  const system = testSystem({ store });
  await system.start(definition, 'Owls', { id: 'r1' }).result;
  const page = await visit(viewRun(store, 'r1', { definition }));
  await page.shows('.message p', ['Owls', 'a private draft', 'a private verdict']);
  expect(await page.locator('#interrupt, #all-runs').count()).toBe(0);
  const acting = system.events.findIndex(({ role, state }) => role === 'Writer' && state?.acting);
  await page.fill('#position', String(acting));
  await page.shows(LIT, ['Act']);
  await page.shows('#run-status, #chart-title, .message p', ['running', 'Writer', 'Owls']);
  await page.click('#back');
  await page.shows(LIT, ['idle']);
  await page.keyboard.press('ArrowRight');
  await page.shows('#caption', ['Writer · state · acting › Act']);

  await page.click('.actor:has-text("Critic")');
  await page.click('.row.turn');
  await page.waitForURL(new RegExp(`#run=r1&at=${acting + 1}&actor=Critic&open=`));
  await page.reload();
  await page.shows('#chart-title, #caption, #details-title', [
    'Critic',
    'Writer · state · acting › Act',
    'turn · Writer · on Request',
  ]);
  await page.press('Close');
  await page.click('#play');
  await page.shows('#run-status, #play', ['done', 'Play']);
});

test('in a narrow window, the page stays where the reader has scrolled while the run goes on', async () => {
  const system = testSystem({ model: scripted(() => 'Yes.') });
  const page = await visit(startViewer(system), '', { viewport: { width: 420, height: 700 } });
  const alice = system.spawn(agent({ name: 'Alice' }));
  await alice.ask('0');
  await page.shows(LIT, ['idle']);
  const bottom = await page.evaluate(() => document.documentElement.scrollHeight - innerHeight);
  for (const top of [bottom, 60]) {
    await page.evaluate((to) => scrollTo(0, to), top);
    await page.keyboard.press('ArrowLeft');
    await page.shows(LIT, ['idle']);
    await page.keyboard.press('ArrowLeft');
    await page.shows(LIT, ['thinking']);
    await page.locator('#latest').dispatchEvent('click');
    await alice.ask(`At ${top}`);
    await page.shows('.message:nth-last-child(2) p', [`At ${top}`]);
    expect(await page.evaluate(() => [scrollY, document.documentElement.scrollWidth])).toEqual([top, 420]);
  }
});

test("the theme is the system's until it is chosen, in the chart too", async () => {
  const system = testSystem();
  const page = await visit(startViewer(system), '', { colorScheme: 'dark' });
  system.spawn(echo('Alice'));
  const isDark = async () => {
    await page.waitForSelector(LIT);
    const paints = await page.evaluate(() => [
      getComputedStyle(document.body).backgroundColor,
      getComputedStyle(document.querySelector('.chart rect')).fill,
      getComputedStyle(document.querySelector('.chart .box:not(.lit) text')).fill,
    ]);
    return paints.map((paint) => Number(paint.match(/\d+/)[0]) < 128);
  };
  expect(await isDark()).toEqual([true, true, false]);
  await page.press('Light theme');
  await page.reload();
  expect(await isDark()).toEqual([false, false, true]);
});

test("the software team's stored run shows its diff and the output of its tests", async () => {
  const [store, dir] = [memoryStore(), await mkdtemp(join(tmpdir(), 'rolechart-view-'))];
  onTestFinished(() => rm(dir, { recursive: true }));
  const system = testSystem({ store, model: demoModel });
  await system.start(softwareTeam({ runTests: true }), { job: 'build', dir, request: demoRequest }, { id: 'r1' })
    .result;
  const page = await visit(viewRun(store, 'r1'));
  await page.press('Diff', 'tab');
  await page.shows('.diff summary b', expect.arrayContaining(['src/cli.js', 'src/split.js']));
  await page.shows('.diff .added span', expect.arrayContaining(["+import { split } from './split.js';"]));
  await page.press('Tests', 'tab');
  await page.shows('#tests .card:is(:first-child, :last-child) .pill', ['failed', 'passed']);
  await page.click('#tests summary');
  await page.shows('#tests p', [expect.stringContaining('exited with 1'), expect.stringContaining('exited with 0')]);
});

test('with over 10,000 events the page holds only what is in sight, and all can be reached', async () => {
  const system = testSystem();
  const viewer = await startViewer(system);
  const alice = system.spawn(echo('Alice'));
  for (let turn = 1; turn <= 1500; turn++) await alice.ask(`question ${turn}`);
  const page = await visit(viewer);
  const count = system.events.length.toLocaleString('en-US');
  expect(system.events.length).toBeGreaterThan(10_000);
  await page.shows('#count', [`${count} / ${count}`]);
  await page.shows('.message:last-child p', ['Alice: question 1500']);
  expect(await page.locator('*').count()).toBeLessThan(1000);
  await page.click('#earlier');
  await page.shows('.message:first-of-type p', ['question 1441']);
  await page.locator('#timeline').evaluate((list) => list.scrollTo(0, 0));
  await page.waitForSelector('#rows > div[style="height: 0px;"]', { state: 'attached' });
  await page.click('#rows .row');
  await page.shows('.part.reply p', ['Alice: question 1']);
});
