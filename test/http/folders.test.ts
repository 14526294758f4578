import { execFileSync } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { softwareTeam } from 'rolechart/software';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { byHeader, formOf, served, tempDir, workflowOf } from './served.ts';

test('a run begins with a copy of the files of an earlier run, of the same owner', async () => {
  const note = ({ dir, line }) => appendFileSync(join(dir, 'notes.txt'), line);
  const notes = workflowOf('notes', note, z.object({ dir: z.string(), line: z.string() }));
  const api = await served({ serve: [notes], authenticate: byHeader });
  const ada = api.as('ada');
  const start = (client, line, from?) => client.post('/workflows/notes/runs?wait=1', { input: { line }, from });
  const notesOf = async ({ body: { id } }) => {
    const [artifact] = (await ada.get(`/runs/${id}/artifacts`)).body.artifacts;
    return (await ada.get(`/runs/${id}/artifacts/${artifact.id}`)).body;
  };
  const first = await start(ada, 'a');
  const second = await start(ada, 'b', first.body.id);
  expect([await notesOf(first), await notesOf(second)]).toEqual(['a', 'ab']);
  expect((await start(api.as('bob'), 'c', first.body.id)).status).toBe(404);
  expect((await ada.get('/openapi.json')).body.components.schemas.notes_input.required).toEqual(['line']);
});

test("the software team's folder and test command are neither taken from a caller nor shown to one", async () => {
  const api = await served({ serve: [softwareTeam({ testCommand: 'true hunter2' })], model: demoModel });
  const start = (input) =>
    api.post('/workflows/softwareTeam/runs?wait=1', { input: { job: 'build', request: demoRequest, ...input } });
  expect((await start({ dir: tempDir() })).body.message).toBe('input.dir: is chosen by the server');
  const [built, failed] = [(await start({})).body, (await start({ job: 'implement', request: undefined })).body];
  expect([built.status, failed.error.message]).toEqual([
    'done',
    expect.stringMatching(/^the project folder has nothing to implement/),
  ]);
  const shown = JSON.stringify([built, failed, await (await api.events(`/runs/${built.id}/events`)).until()]);
  expect(shown).not.toContain(api.dir);
  expect(shown).not.toContain('hunter2');
});

test("a task works in a repository of its own, even inside the server's", async () => {
  const project = tempDir();
  const git = (cwd, ...args) => execFileSync('git', args, { cwd, encoding: 'utf8' }).trim();
  git(project, 'init', '--quiet');
  writeFileSync(join(project, 'server.js'), '');
  const api = await served({ agent: softwareTeam(), model: demoModel, dir: join(project, 'files') });
  const { task_id } = (
    await api.post('/ap/v1/agent/tasks', { input: 'Rename it.', additional_input: { job: 'change' } })
  ).body;
  await api.post(`/ap/v1/agent/tasks/${task_id}/artifacts`, formOf('main.js', 'export const a = 1;'));
  await api.post(`/ap/v1/agent/tasks/${task_id}/steps`);
  expect(git(join(api.dir, task_id, 'project'), 'rev-parse', '--git-dir')).toBe('.git');
  expect(git(project, 'ls-files')).toBe('');
});
