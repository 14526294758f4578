import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { team } from 'rolechart';
import { softwareTeam } from 'rolechart/software';
import { expect, test } from 'vitest';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { actor, echo } from '../support.ts';
import { byHeader, cashier, formOf, publish, served, slowTalker, TASKS, tempDir } from './served.ts';

/** All nine operations. `inspect(method, path, answer)` sees every answer. */
export function agentProtocolSuite(inspect = (..._) => {}) {
  function watched(api) {
    const call =
      (method) =>
      async (path, ...rest) => {
        const answer = await api[method](TASKS + path, ...rest);
        inspect(method, TASKS + path, answer);
        return answer;
      };
    const [get, post] = [call('get'), call('post')];
    const task = async (body?) => `/${(await post('', body)).body.task_id}`;
    return { ...api, get, post, task, as: (user) => watched(api.as(user)) };
  }
  const protocol = async (options) => watched(await served(options));

  test('tasks are made, read and paged, and do no work yet', async () => {
    const api = await protocol({ agent: echo('E') });
    const { body: first } = await api.post('', { input: 'one', additional_input: { a: 1 } });
    expect(first).toEqual({ task_id: expect.any(String), input: 'one', additional_input: { a: 1 }, artifacts: [] });
    await api.task({ input: null, additional_input: null });
    await api.task();
    expect((await api.get(`/${first.task_id}`)).body).toEqual(first);
    expect((await api.get('?current_page=2&page_size=2')).body).toEqual({
      tasks: [first],
      pagination: { total_items: 3, total_pages: 2, current_page: 2, page_size: 2 },
    });
    expect((await api.get('?page_size=5000')).body.pagination.page_size).toBe(100);
    expect((await api.get('?current_page=9')).body.tasks).toEqual([]);
    expect((await api.post('', { input: 5 })).status).toBe(422);
    expect(api.system.eventsOf('turn.queued')).toEqual([]);
  });

  test('a step of a role is one turn, and steps are paged and outlast the server', async () => {
    const agent = echo('E');
    const api = await protocol({ agent });
    const task = await api.task({ input: 'first' });
    const { body: first } = await api.post(`${task}/steps`);
    expect(first).toMatchObject({ status: 'completed', input: 'first', output: 'E: first', is_last: true });
    expect((await api.post(`${task}/steps`, {})).status).toBe(422);
    const { body: second } = await api.post(`${task}/steps`, { input: 'second' });
    await api.server.close();
    const later = await protocol({ agent, store: api.store });
    expect((await later.get(`${task}/steps/${first.step_id}`)).body).toEqual(first);
    expect((await later.get(`${task}/steps?page_size=1&current_page=2`)).body.steps).toEqual([second]);
    expect((await later.get(`${task}/steps/none`)).status).toBe(404);
  });

  test('a turn that needs approval stays running until the next request answers it', async () => {
    const { role, paid } = cashier();
    const api = await protocol({ agent: role });
    const task = await api.task({ input: 'pay' });
    const { body: waiting } = await api.post(`${task}/steps`);
    expect(waiting).toMatchObject({
      status: 'running',
      is_last: false,
      additional_output: { waits: [{ name: 'approval' }] },
    });
    for (const body of [{}, { input: 'perhaps' }]) expect((await api.post(`${task}/steps`, body)).status).toBe(422);
    for (const _ of [1, 2]) {
      const { body } = await api.post(`${task}/steps`, { input: 'yes' }, { 'idempotency-key': 'k' });
      expect(body).toMatchObject({ step_id: waiting.step_id, status: 'completed', output: 'Paid.' });
    }
    expect(paid).toHaveLength(1);
  });

  test('a request with no input joins the step that is under way', async () => {
    const { role, begun, gate } = slowTalker();
    const api = await protocol({ agent: role });
    const task = await api.task({ input: 'count' });
    const first = api.post(`${task}/steps`);
    await begun;
    const second = api.post(`${task}/steps`);
    await expect
      .poll(async () => (await api.get(`${task}/steps`)).body.steps)
      .toMatchObject([{ status: 'running', output: null }]);
    gate.resolve();
    expect((await second).body).toEqual((await first).body);
  });

  test('a step of a workflow goes to its next wait or its end', async () => {
    const api = await protocol({ agent: publish });
    const task = await api.task({ input: 'owls' });
    const take = async (body?, headers?) => (await api.post(`${task}/steps`, body, headers)).body;
    const key = { 'idempotency-key': 'k' };
    const steps = [await take(), await take({ input: 'Owls' }, key)];
    expect(await take({ input: 'Owls' }, key)).toEqual(steps[1]);
    steps.push(await take({ additional_input: { value: true } }));
    expect(steps).toMatchObject([
      { status: 'completed', is_last: false, output: 'Waiting for "title": {"topic":"owls"}' },
      { status: 'completed', is_last: false, input: 'Owls', output: 'Waiting for "go".' },
      { status: 'completed', is_last: true, additional_output: { output: { title: 'Owls', published: true } } },
    ]);
    expect((await api.get(`${task}/steps`)).body.steps).toEqual(steps);
    for (const again of [undefined, { input: 'owls' }]) expect(await take(again)).toEqual(steps[2]);
    expect((await take({ input: 'And bats.' })).message).toMatch(/takes no input, since it has ended/);
  });

  test("a team's step gives its last word, and a failure does not look like success", async () => {
    const run = ({ message }) => (message.content === 'ok' ? 'Fine.' : Promise.reject(new Error('secret')));
    const api = await protocol({ agent: team({ name: 'team', roles: [actor('A', run, { on: ['Request'] })] }) });
    const stepFor = async (input) => (await api.post(`${await api.task({ input })}/steps`)).body;
    expect((await stepFor('ok')).output).toBe('Fine.');
    expect(await stepFor('bad')).toMatchObject({
      output: expect.stringMatching(/^Failed: Something/),
      additional_output: { error: { code: 'crash' } },
    });
  });

  test("a role finds uploads in its task's folder, and what it writes there is an artifact", async () => {
    const outside = join(tempDir(), 'outside.txt');
    writeFileSync(outside, 'secret');
    const agent = actor('Copier', ({ context: { taskDir } }) => {
      writeFileSync(join(taskDir, 'copy.txt'), readFileSync(join(taskDir, 'in/blå bær.txt')));
      symlinkSync(outside, join(taskDir, 'link.txt'));
      return 'Copied.';
    });
    const api = await protocol({ agent });
    const task = await api.task({ input: 'copy' });
    const { body: upload } = await api.post(`${task}/artifacts`, formOf('blå bær.txt', '<b>é</b>', 'in/'));
    expect(upload).toMatchObject({ agent_created: false, file_name: 'blå bær.txt', relative_path: 'in/' });
    const { artifacts } = (await api.post(`${task}/steps`)).body;
    expect(artifacts).toMatchObject([{ agent_created: true, file_name: 'copy.txt' }]);
    expect((await api.get(`${task}/artifacts`)).body.artifacts).toEqual([artifacts[0], upload]);
    expect((await api.get(`${task}/artifacts?page_size=1&current_page=2`)).body.artifacts).toEqual([upload]);
    expect((await api.get(`${task}/artifacts/${artifacts[0].artifact_id}`)).body).toBe('<b>é</b>');
    const { headers } = await api.get(`${task}/artifacts/${upload.artifact_id}`);
    expect(headers.get('content-disposition')).toBe("attachment; filename*=UTF-8''bl%C3%A5%20b%C3%A6r.txt");
    expect((await api.post(`${task}/artifacts`, formOf('link.txt', 'x'))).status).toBe(422);
    expect(readFileSync(outside, 'utf8')).toBe('secret');
  });

  test("an artifact's name cannot leave its task, and uploads have limits", async () => {
    const api = await protocol({ agent: echo('E'), limits: { uploads: 1, uploadBytes: 1000 } });
    const task = await api.task();
    const statusOf = async (...given) => (await api.post(`${task}/artifacts`, formOf(...given))).status;
    for (const folder of ['..', 'a/../..', '..\\..', '/abs', 'C:\\x', '.git/hooks', '.GIT', 'a\0b', 'é'.repeat(130)]) {
      expect([folder, await statusOf('f.txt', 'x', folder)]).toEqual([folder, 422]);
    }
    expect(await statusOf('..', 'x')).toBe(422);
    expect(readdirSync(api.dir)).toEqual([]);
    expect([
      await statusOf('a', 'x'.repeat(1000)),
      await statusOf('a', '1'),
      await statusOf('a', '2'),
      await statusOf('b', ''),
    ]).toEqual([413, 200, 200, 413]);
    expect(await statusOf('b', 'x', 'a')).toBe(422);
    for (const body of [{}, new FormData()]) expect((await api.post(`${task}/artifacts`, body)).status).toBe(422);
    expect((await api.get(`${task}/artifacts/..%2F..%2Fuploads`)).status).toBe(404);
  });

  test("one owner reaches none of another's tasks, steps or artifacts", async () => {
    const api = await protocol({ agent: publish, authenticate: byHeader });
    const [ada, bob] = [api.as('ada'), api.as('bob')];
    const task = await ada.task({ input: 'owls' });
    const { artifact_id } = (await ada.post(`${task}/artifacts`, formOf('a', 'x'))).body;
    const { step_id } = (await ada.post(`${task}/steps`)).body;
    const answers = await Promise.all([
      ...['', '/steps', `/steps/${step_id}`, '/artifacts', `/artifacts/${artifact_id}`].map((rest) =>
        bob.get(task + rest),
      ),
      bob.post(`${task}/steps`, { input: 'Mine' }),
      bob.post(`${task}/artifacts`, formOf('a', 'y')),
    ]);
    expect(answers.map(({ status }) => status)).toEqual(Array(7).fill(404));
    expect((await bob.get('')).body.pagination.total_items).toBe(0);
  });

  test("the software team's files are its artifacts, and its caller chooses neither folder nor test command", async () => {
    const api = await protocol({ agent: softwareTeam(), model: demoModel });
    const elsewhere = tempDir();
    for (const [field, value] of Object.entries({ dir: elsewhere, testCommand: 'true' })) {
      const { body } = await api.post(
        `${await api.task({ input: demoRequest, additional_input: { [field]: value } })}/steps`,
      );
      expect(body.fields).toMatchObject([{ path: `additional_input.${field}` }]);
    }
    const task = await api.task({ input: demoRequest });
    const { body: step } = await api.post(`${task}/steps`);
    const paths = step.artifacts.map(({ relative_path, file_name }) => relative_path + file_name);
    expect(paths).toEqual(expect.arrayContaining(step.additional_output.output.changed));
    const { artifact_id } = step.artifacts.find(({ file_name }) => file_name === 'split.js');
    expect((await api.get(`${task}/artifacts/${artifact_id}`)).body).toContain('export function split');
    expect(
      execFileSync('git', ['log', '--format=%H'], { cwd: join(api.dir, task, 'project'), encoding: 'utf8' }).trim(),
    ).toBe(step.additional_output.output.commit);
    expect(readdirSync(elsewhere)).toEqual([]);
  });
}
