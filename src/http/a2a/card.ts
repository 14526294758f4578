import type { Definition } from '../../runtime/api/runs.ts';
import type { Settings } from '../options.ts';

export const A2A_PATH = '/a2a';
const A2A_VERSION = '1.0';

const MODES = ['text/plain', 'application/json'];

/** In the protocol's JSON form. It needs no SDK, so the card is there even when that is not installed. */
export function agentCard({ kind, name, description }: Definition, url: string, { token }: Partial<Settings>): object {
  const about = description ?? `The ${kind} ${name}.`;
  return {
    name,
    description: about,
    version: '1',
    supportedInterfaces: [{ url: url + A2A_PATH, protocolBinding: 'JSONRPC', protocolVersion: A2A_VERSION }],
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: MODES,
    defaultOutputModes: MODES,
    skills: [{ id: name, name, description: about, tags: [kind] }],
    ...(token && {
      securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
      securityRequirements: [{ schemes: { token: { list: [] } } }],
    }),
  };
}
