import type { Definition } from '../../runtime/api/runs.ts';
import { digest } from '../../runtime/base/json.ts';
import { worksInFolder } from '../inputs.ts';
import type { Settings } from '../options.ts';

export const A2A_PATH = '/a2a';
export const A2A_VERSION = '1.0';

const MODES = ['text/plain', 'application/json'];

function agentCard(agent: Definition, url: string, { token }: Settings): object {
  const { kind, name, description } = agent;
  const modes = agent.kind === 'role' || worksInFolder(agent) ? [...MODES, '*/*'] : MODES;
  const about = description ?? `The ${kind} ${name}.`;
  return {
    name,
    description: about,
    version: '1',
    supportedInterfaces: [{ url: url + A2A_PATH, protocolBinding: 'JSONRPC', protocolVersion: A2A_VERSION }],
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: modes,
    defaultOutputModes: modes,
    skills: [{ id: name, name, description: about, tags: [kind] }],
    ...(token && {
      securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
      securityRequirements: [{ schemes: { token: { list: [] } } }],
    }),
  };
}

export function cardResponse(
  { headers: asked }: Request,
  agent: Definition,
  url: string,
  settings: Settings,
): Response {
  const card = agentCard(agent, url, settings);
  const headers = { 'Cache-Control': 'max-age=300', ETag: `"${digest(JSON.stringify(card))}"` };
  const isKnown = asked.get('if-none-match')?.includes(headers.ETag);
  return isKnown ? new Response(null, { status: 304, headers }) : Response.json(card, { headers });
}
