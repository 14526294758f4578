import type { CallToolResult, Client, Transport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { LONGEST_TIMEOUT_MS } from '../runtime/api/clock.ts';
import { RolechartError, recordError, UsageError } from '../runtime/api/errors.ts';
import { missingPackage } from '../runtime/base/optional-import.ts';
import { parse } from '../runtime/base/validate.ts';
import { defineTool, type Tool, toolName } from './tool.ts';

interface StdioServer {
  /** Started with no shell, and spoken to over its standard input and output. */
  readonly command: string;
  readonly args?: readonly string[];
  /** Added to a few harmless variables such as `PATH`. It inherits no others, so it gets no keys by accident. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

interface HttpServer {
  /** Of a Streamable HTTP endpoint. */
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type McpOptions = (StdioServer | HttpServer) & {
  /** The tools to take, by the server's names. By default, all. */
  readonly only?: readonly string[];
  /** Put before each name, to keep two servers' tools apart. */
  readonly prefix?: string;
  /** All its tools, or those of these names. */
  readonly needsApproval?: boolean | readonly string[];
  /** For connecting, and for each call. Default 60,000. */
  readonly timeoutMs?: number;
};

export interface McpConnection extends AsyncDisposable {
  /** As the server listed them on connecting. */
  readonly tools: readonly Tool[];
  /** Ends the process or the session. */
  close(): Promise<void>;
}

const PACKAGE = '@modelcontextprotocol/client';
const GOODBYE_MS = 2000;

const names = z.array(z.string());
const strings = z.record(z.string(), z.string());
const common = {
  only: names.optional(),
  prefix: z.string().default(''),
  needsApproval: z.union([z.boolean(), names]).default(false),
  timeoutMs: z.number().positive().max(LONGEST_TIMEOUT_MS).default(60_000),
};
const Stdio = z.strictObject({
  ...common,
  command: z.string().min(1),
  args: names.optional(),
  env: strings.optional(),
  cwd: z.string().optional(),
});
const Http = z.strictObject({ ...common, url: z.url({ protocol: /^https?$/ }), headers: strings.optional() });

type Settings = z.output<typeof Stdio> | z.output<typeof Http>;

/** The server checks the arguments: its schema may say more than zod can. */
const Arguments = z.looseObject({});

/** Connects to a Model Context Protocol server, and gives its tools. Whoever opens the connection closes it. */
export async function mcp(options: McpOptions): Promise<McpConnection> {
  const settings: Settings = parse('url' in Object(options) ? Http : Stdio, options, 'The MCP server');
  const { client, transport, close } = await clientFor(settings);
  try {
    await client.connect(transport, { timeout: settings.timeoutMs });
    return { tools: await toolsOf(client, settings), close, [Symbol.asyncDispose]: close };
  } catch (cause) {
    await close();
    if (cause instanceof RolechartError) throw cause;
    // The rest of a URL, like the arguments of a command, may hold a key.
    const server = 'url' in settings ? new URL(settings.url).host : settings.command;
    throw new RolechartError('mcp', `The MCP server ${server} cannot be used: ${recordError(cause).message}`, {
      cause,
    });
  }
}

async function loadSdk(): Promise<typeof import('@modelcontextprotocol/client')> {
  try {
    return await import('@modelcontextprotocol/client');
  } catch (cause) {
    throw missingPackage(PACKAGE, 'MCP tools', cause);
  }
}

async function loadStdio(): Promise<typeof import('@modelcontextprotocol/client/stdio')> {
  try {
    return await import('@modelcontextprotocol/client/stdio');
  } catch (cause) {
    throw missingPackage(PACKAGE, 'MCP tools', cause);
  }
}

async function clientFor(
  settings: Settings,
): Promise<{ client: Client; transport: Transport; close(): Promise<void> }> {
  const sdk = await loadSdk();
  const identity = { name: 'rolechart', version: '1' };
  if ('command' in settings) {
    const { StdioClientTransport } = await loadStdio();
    const { command, args, env, cwd } = settings;
    const client = new sdk.Client(identity);
    return { client, transport: new StdioClientTransport({ command, args, env, cwd }), close: () => client.close() };
  }
  // Over stdio, asking for the protocol's version first would start the server twice.
  const client = new sdk.Client(identity, { versionNegotiation: { mode: 'auto' } });
  const requestInit = { headers: settings.headers };
  const transport = new sdk.StreamableHTTPClientTransport(new URL(settings.url), { requestInit });
  const close = async (): Promise<void> => {
    // Closing aborts the goodbye, which a server that is gone would never answer.
    const timer = setTimeout(() => void client.close(), GOODBYE_MS);
    await transport.terminateSession().catch(() => {});
    clearTimeout(timer);
    await client.close();
  };
  return { client, transport, close };
}

async function toolsOf(client: Client, { only, prefix, needsApproval, timeoutMs }: Settings): Promise<Tool[]> {
  const { tools } = await client.listTools(undefined, { timeout: timeoutMs });
  const offered = tools.map(({ name }) => name);
  // A misspelt name must not let a tool run with no approval.
  const unknown = [only, needsApproval].flat().find((name) => typeof name === 'string' && !offered.includes(name));
  if (unknown !== undefined) {
    throw new UsageError('not_found', `The MCP server has no tool named "${unknown}". It has: ${offered.join(', ')}.`);
  }
  return tools
    .filter(({ name }) => only?.includes(name) ?? true)
    .map(({ name, description, inputSchema: { $schema: _, ...parameters } }) =>
      defineTool(
        {
          name: toolName(prefix + name),
          description,
          input: Arguments,
          timeoutMs,
          needsApproval: Array.isArray(needsApproval) ? needsApproval.includes(name) : needsApproval,
          async run(input, { signal, progress }) {
            const result = await client.callTool(
              { name, arguments: input },
              {
                signal,
                timeout: LONGEST_TIMEOUT_MS,
                onprogress: ({ message = name, progress: done, total }) => progress(message, { done, total }),
              },
            );
            if (result.isError) throw new RolechartError('mcp', textOf(result));
            return textOf(result);
          },
        },
        { properties: {}, ...parameters },
      ),
    );
}

function textOf({ content, structuredContent }: CallToolResult): string {
  if (content.length === 0 && structuredContent !== undefined) return JSON.stringify(structuredContent);
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return `${part.name}: ${part.uri}`;
    if (part.type !== 'resource') return `(${part.mimeType} is not shown)`;
    return 'text' in part.resource ? part.resource.text : `(${part.resource.uri} is not shown)`;
  });
  return parts.join('\n');
}
