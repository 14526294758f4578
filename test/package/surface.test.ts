// A change to a file in surface/ is a change that users' programs can feel. Only additions are allowed after a release.
import { agent, createSystem, team } from 'rolechart';
import { createHandler } from 'rolechart/http';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { publicDeclarations } from './declarations.ts';

test('the types are those in the committed file, and none is `any`', async () => {
  const text = Object.entries(publicDeclarations())
    .map(([entry, declarations]) => `// ${entry}\n\n${declarations.join('\n')}\n`)
    .join('\n');
  await expect(text).toMatchFileSnapshot('surface/types.txt');
  expect(text.split('\n').filter((line) => /\bany\b/.test(line))).toEqual([]);
});

test('the commands and flags are those in the committed file', async () => {
  const lines = createProgram().commands.flatMap((command) => [
    `${command.name()} ${command.usage()}`,
    ...command.options.map(({ flags, envVar }) => `  ${flags}${envVar ? ` (${envVar})` : ''}`),
  ]);
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('surface/commands.txt');
});

test('the routes are those in the committed file', async () => {
  const system = createSystem();
  const role = agent({ name: 'Support' });
  const handler = createHandler({ system, agent: role, serve: [team({ name: 'desk', roles: [role] })] });
  const { paths } = await (await handler(new Request('http://localhost/openapi.json'))).json();
  await system.stop();
  const fieldsOf = (part) => Object.keys(Object.values(part?.content ?? {})[0]?.schema?.properties ?? {}).join(', ');
  const lines = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) => {
      const results = Object.entries(responses).flatMap(([status, response]) =>
        status === 'default' ? [] : `${status} (${fieldsOf(response)})`,
      );
      const given = [...parameters.filter((one) => one.in !== 'path').map(({ name }) => name), fieldsOf(requestBody)];
      return `${method.toUpperCase()} ${path} (${given.filter(Boolean).join(', ')}) → ${results.join(' or ')}`;
    }),
  );
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('surface/routes.txt');
});
