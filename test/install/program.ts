import { agent, createSystem, mcp, tool } from 'rolechart';
import { postgres } from 'rolechart/cluster';
import { serve } from 'rolechart/http';
import { drawChart, startViewer } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { sqlite } from 'rolechart/sqlite';
import { scripted } from 'rolechart/testing';
import { z } from 'zod';

const weather = tool({ name: 'weather', input: z.object({ city: z.string() }), run: ({ city }) => city.toUpperCase() });
const alice = agent({ name: 'Alice', tools: [weather] });
const model = scripted([{ toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }] }, { rain: true }]);

const system = createSystem({ model, store: sqlite('runs.db') });
const viewer = await startViewer(system);
const server = await serve({ system, serve: [alice], port: 0 });

const { data } = await system.open(alice, 'first').ask('Rain in Oslo?', { output: z.object({ rain: z.boolean() }) });
const rain: boolean = data.rain;

const withoutPeers = await Promise.allSettled([postgres('postgres://127.0.0.1/none').list(), mcp({ command: 'none' })]);

console.log(
  JSON.stringify({
    rain,
    health: (await fetch(new URL('/health', server.url))).status,
    viewer: (await fetch(`${viewer.url}main.js`)).status,
    chart: (await drawChart(alice, { format: 'svg' })).includes('thinking'),
    team: softwareTeam().name,
    missing: withoutPeers.map((outcome) => outcome.status === 'rejected' && outcome.reason.message),
  }),
);
await server.close();
await viewer.close();
