import { z } from 'zod';
import { jsonSchemaOf } from '../runtime/base/validate.ts';
import { publicInputSchema, worksInFolder } from './inputs.ts';
import { Problem } from './problems.ts';
import type { Route } from './route.ts';
import { StartBody } from './routes/runs.ts';
import type { Service } from './service.ts';

type Schema = { properties?: Record<string, object>; required?: string[] };

const json = (schema: unknown) => ({ content: { 'application/json': { schema } } });

const UPLOAD = {
  type: 'object',
  properties: { file: { type: 'string', format: 'binary' }, relative_path: { type: 'string' } },
  required: ['file'],
};

function outputSchema(schema: z.ZodType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { unrepresentable: 'any' });
  return rest;
}

/** A recursive schema refers to its own root, which here is not the document's. */
const placedAt = (schema: object, pointer: string): object =>
  JSON.parse(JSON.stringify(schema), (key, value) =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#/, pointer) : value,
  );

function operationOf(
  { id, path, summary, query, body, result, waited, status, keyed, upload }: Route,
  roles: string[],
) {
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string', ...(name === 'role' && { enum: roles }) },
  }));
  const inQuery = Object.entries((query && (outputSchema(query) as Schema).properties) ?? {});
  const mustHave = (query && (jsonSchemaOf(query) as Schema).required) ?? [];
  const content = typeof result === 'string' ? { content: { [result]: {} } } : result && json(outputSchema(result));
  return {
    operationId: id,
    summary,
    parameters: [
      ...inPath,
      ...inQuery.map(([name, schema]) => ({
        name,
        in: 'query',
        schema,
        ...(mustHave.includes(name) && { required: true }),
      })),
      ...(keyed ? [{ name: 'Idempotency-Key', in: 'header', schema: { type: 'string', maxLength: 256 } }] : []),
    ],
    requestBody: upload ? { content: { 'multipart/form-data': { schema: UPLOAD } } } : body && json(jsonSchemaOf(body)),
    responses: {
      [status ?? (result ? 200 : 204)]: { description: 'Done.', ...content },
      ...(waited && { 200: { description: 'With `wait`.', ...json(outputSchema(waited)) } }),
      default: { description: 'Refused, or failed.', ...json({ $ref: '#/components/schemas/Problem' }) },
    },
  };
}

/** OpenAPI 3.1, with an operation of its own for starting each workflow. */
export function openApi({ workflows, roles, settings }: Service, routes: readonly Route[], url: string): object {
  const schemas: Record<string, object> = { Problem: outputSchema(Problem) };
  const paths: Record<string, Record<string, object>> = {};
  const add = (route: Route, changes?: object): void => {
    const operation = { ...operationOf(route, [...roles.keys()]), ...changes };
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operation };
  };

  for (const route of routes) {
    if (route.path.includes('{role}') && roles.size === 0) continue;
    if (route.body !== StartBody) {
      add(route, route.id === 'health' ? { security: [] } : {});
      continue;
    }
    for (const workflow of workflows.values()) {
      let name = workflow.name.replace(/\W/g, '_');
      while (`${name}_input` in schemas) name += '_';
      const pointer = `#/components/schemas/${name}_input`;
      schemas[`${name}_input`] = placedAt(publicInputSchema(workflow), pointer);
      const { properties, ...start } = jsonSchemaOf(StartBody) as Schema;
      const fields = { input: { $ref: pointer }, from: worksInFolder(workflow) ? properties?.from : undefined };
      const path = route.path.replace('{workflow}', encodeURIComponent(workflow.name));
      const requestBody = json({ ...start, properties: fields });
      add({ ...route, id: `start_${name}`, path }, { description: workflow.description, requestBody });
    }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Rolechart', version: '1' },
    servers: [{ url }],
    paths,
    components: { schemas, ...(settings.token && { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } }) },
    ...(settings.token && { security: [{ token: [] }] }),
  };
}
