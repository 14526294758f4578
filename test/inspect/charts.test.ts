import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import fc from 'fast-check';
import { agent, debate, fanOut, role, sequence, team } from 'rolechart';
import { drawChart, drawRun, drawTeam } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { builtinCharts } from '../../src/inspect/charts/builtin.ts';
import { nodesOf } from '../../src/roles/machines.ts';
import { isGenerated, pictures } from '../../visualizations/pictures.ts';
import { actor, echo, testSystem } from '../support.ts';
import { AWKWARD, asking, critic, writer } from './support.ts';

const folder = new URL('../../visualizations/', import.meta.url);
const linesOf = (text) => text.trim().split(/\n\s*/);

async function eventsOf(workflow, input) {
  const system = testSystem();
  await system.start(workflow, input).result;
  return system.events;
}

test('visualizations/ is not stale; if it is, run: npm run visualizations', async () => {
  const wanted = await pictures();
  expect(readdirSync(folder).filter(isGenerated).sort()).toEqual([...wanted.keys()].sort());
  const stale = [...wanted].filter(([file, text]) => readFileSync(new URL(file, folder), 'utf8') !== text);
  expect(stale.map(([file]) => file)).toEqual([]);
});

test('every chart in machines/ is found, and its JSON makes a machine with the same states and transitions', async () => {
  const machines = new URL('../../machines/', import.meta.url);
  const defining = readdirSync(machines, { recursive: true }).filter(
    (file) => file.endsWith('.ts') && /= setup\(/.test(readFileSync(new URL(file, machines), 'utf8')),
  );
  const charts = await builtinCharts();
  expect([...charts.keys()]).toEqual(expect.arrayContaining(defining.map((file) => basename(file, '.ts'))));
  const graphOf = ({ root }) =>
    nodesOf(root).map((node) => [
      ...[node.id, node.type, node.description],
      [...[...node.transitions.values()].flat(), ...(node.always ?? [])]
        .map(({ eventType, target }) => `${eventType} ${target?.map(({ id }) => id)}`)
        .sort(),
    ]);
  for (const machine of charts.values()) {
    expect(graphOf(createMachine(JSON.parse(await drawChart(machine, { format: 'json' }))))).toEqual(graphOf(machine));
  }
});

test("a role's chart has a state for each action, and its causes on the edges", async () => {
  const editor = role({ name: 'Editor', actions: { Cut: { on: ['Draft', 'Note'], run: () => 'x' } } });
  expect(linesOf(await drawChart(editor))).toEqual(
    expect.arrayContaining([
      'state "thinking" as s2',
      's1 --> s2 : TURN',
      's2 --> s4 : [Draft, Note]<br>[any other cause]',
    ]),
  );
});

test('a short guard with no name shows its code, and an actor with no id its name', async () => {
  const onDone = [
    { target: 'b', guard: ({ event }) => event.output.ok },
    { target: 'b', guard: ({ event }) => event.output.one + event.output.two + event.output.three > event.output.four },
  ];
  const invoke = [{ src: 'fetch', onDone }, { src: 'watch' }];
  expect(await drawChart(createMachine({ initial: 'a', states: { a: { invoke }, b: {} } }))).toContain(
    's1 --> s2 : fetch done [event.output.ok]<br>fetch done [inline]',
  );
});

test('a team shows who wakes whom, and whom the workflow asks', async () => {
  expect(linesOf(await drawTeam(team({ name: 'newsroom', roles: [writer, critic] })))).toEqual([
    'flowchart LR',
    ...['p0(["newsroom"])', 'p1("Writer")', 'p2("Critic")'],
    ...['p0 -->|"Request"| p1', 'p1 -->|"Act"| p2'],
  ]);
  expect(await drawTeam(asking(writer))).toContain('p0 -->|"asks"| p1');
  const { states } = JSON.parse(await drawTeam(softwareTeam({ runTests: true }), { format: 'json' }));
  expect(states.QA.on).toEqual({ FixBug: [{ target: 'Engineer' }] });
});

test('agents wake each other by their own causes, and a pattern links to each of its roles', async () => {
  const linksOf = async (workflow) => linesOf(await drawTeam(workflow)).filter((line) => line.includes('-->'));
  const [ann, bob] = [agent({ name: 'Ann' }), agent({ name: 'Bob' })];
  const roles = [
    agent({ name: 'Poet', on: ['Request'], cause: 'Poem', handoffs: [bob] }),
    agent({ name: 'Reader', on: ['Poem'] }),
    ann,
  ];
  expect(await linksOf(team({ name: 'club', roles }))).toEqual(['p0 -->|"Request"| p1', 'p1 -->|"Poem"| p2']);
  expect(await drawTeam(team({ name: 'club', roles }), { format: 'svg' })).toContain('hands off to Bob');
  for (const pattern of [sequence, fanOut]) {
    expect(await linksOf(pattern({ roles: [ann, bob] }))).toEqual(['p0 -->|"asks"| p1', 'p0 -->|"asks"| p2']);
  }
  expect(await linksOf(debate({ debaters: [ann, bob], moderator: agent({ name: 'Cy' }) }))).toHaveLength(3);
});

test('a run shows each ask and its reply in order, with text only when asked for', async () => {
  const boss = actor('Boss', async (scope) => (await scope.ask(echo('Clerk'), 'file it')).content);
  const events = await eventsOf(asking(boss), 'private');
  expect(linesOf(await drawRun(events)).slice(1)).toEqual([
    ...['participant p0 as desk', 'participant p1 as Boss', 'participant p2 as Clerk'],
    ...['p0->>p1: Request', 'p1->>p2: Request', 'p2->>p1: Act', 'p1->>p0: Act'],
  ]);
  expect(await drawRun(events, { text: true })).toContain('p0->>p1: Request#58; private');
});

test('a run tells those whom a message wakes from those who only hear it', async () => {
  const events = await eventsOf(team({ name: 'newsroom', roles: [writer, critic] }), 'go');
  expect(linesOf(await drawRun(events)).slice(4)).toEqual([
    'p0->>p1: Request',
    'p0--)p2: Request',
    'p1->>p2: Act',
    'p2--)p1: Act',
  ]);
});

test('names and messages stay text in every picture', async () => {
  const odd = team({ name: AWKWARD, roles: [echo(AWKWARD, { on: ['Request', AWKWARD], description: AWKWARD })] });
  const events = await eventsOf(odd, `\n\u001b[2J${AWKWARD}`);
  const drawings = [
    (options) => drawChart(odd.roles[0], options),
    (options) => drawTeam(odd, options),
    (options) => drawRun(events, { ...options, text: true }),
  ];
  for (const draw of drawings) {
    const svg = await draw({ format: 'svg' });
    expect(svg).toContain('&#60;img');
    expect(svg.match(/<(?!\/?(svg|g|rect|text|path|circle)\b)|&(?!#\d+;)|[^\P{Cc}\n]/gu)).toBeNull();
    expect(await draw({ format: 'mermaid' })).not.toMatch(/<img|%%|"q"|`|[^\P{Cc}\n]/u);
  }
});

test('any nesting of states and any transitions are drawn, each state once and each event named', async () => {
  const shapes = fc.array(
    fc.record({ parent: fc.nat(), parallel: fc.boolean(), targets: fc.array(fc.nat(), { maxLength: 2 }) }),
    {
      minLength: 1,
      maxLength: 8,
    },
  );
  const check = async (nodes) => {
    const configs = nodes.map(({ targets }, index) => ({
      id: `n${index}`,
      on: Object.fromEntries(targets.map((to, place) => [`E${index}x${place}`, `#n${to % nodes.length}`])),
    }));
    for (const [index, { parent, parallel }] of nodes.entries()) {
      if (index === 0) continue;
      const above = configs[parent % index];
      if (!above.states) Object.assign(above, parallel ? { type: 'parallel' } : { initial: `n${index}` });
      above.states = { ...above.states, [`n${index}`]: configs[index] };
    }
    const svg = await drawChart(createMachine(configs[0]), { format: 'svg' });
    expect(svg).not.toMatch(/NaN|undefined/);
    for (const { id, on } of configs) {
      expect(svg.match(new RegExp(`>${id}( \\(parallel\\))?<`, 'g'))).toHaveLength(1);
      for (const event of Object.keys(on)) expect(svg).toContain(`>${event}<`);
    }
  };
  await fc.assert(fc.asyncProperty(shapes, check), { seed: 5, numRuns: 25 });
});

test('what cannot be drawn is refused by name', async () => {
  await expect(drawChart({})).rejects.toThrow('takes a role, a workflow or a machine');
  await expect(drawTeam(writer)).rejects.toThrow('takes a team or a workflow');
  await expect(drawChart(writer, { format: 'png' })).rejects.toThrow('not "png"');
  const states = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`s${index}`, {}]));
  await expect(drawChart(createMachine({ initial: 's0', states }), { format: 'svg' })).rejects.toThrow('at most 1000');
});
