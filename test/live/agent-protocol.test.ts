import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { afterAll, describe, expect } from 'vitest';
import { agentProtocolSuite } from '../http/agent-protocol-suite.ts';

/** The path of the protocol's own openapi.json. It needs no model. */
// AGENT_PROTOCOL_SPEC=path/to/openapi.json npm run test:live -- agent-protocol
const { AGENT_PROTOCOL_SPEC } = process.env;

describe.runIf(AGENT_PROTOCOL_SPEC)("every answer fits Agent Protocol's specification", () => {
  const { paths } = AGENT_PROTOCOL_SPEC ? JSON.parse(readFileSync(AGENT_PROTOCOL_SPEC, 'utf8')) : { paths: {} };
  const ajv = new Ajv({ strict: false, validateFormats: false });
  const succeeded = new Set();

  agentProtocolSuite((method, path, { status, headers, body }) => {
    const fits = (template) => new RegExp(`^${template.replace(/\{\w+\}/g, '[^/?]+')}(\\?|$)`).test(path);
    const { operationId, responses } = paths[Object.keys(paths).find(fits)][method];
    if (status === 200) succeeded.add(operationId);
    const { content } = responses[status] ?? responses.default;
    if (!content) return;
    const [[type, { schema }]] = Object.entries(content);
    expect(headers.get('content-type')).toBe(type);
    expect(ajv.validate(schema, body) ? '' : `${operationId} ${status}: ${ajv.errorsText()}`).toBe('');
  });

  afterAll(() => {
    const all = Object.values(paths).flatMap((item) => Object.values(item).map(({ operationId }) => operationId));
    expect([...succeeded].sort()).toEqual(all.sort());
    expect(all).toHaveLength(9);
  });
});
