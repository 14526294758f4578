import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, Client, Tool as ListedTool, Transport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { AttachmentInput } from '../../machines/message.ts';
import { LONGEST_TIMEOUT_MS } from '../runtime/api/clock.ts';
import { RolechartError, recordError, UsageError } from '../runtime/api/errors.ts';
import type { JsonSchema } from '../runtime/api/model.ts';
import { jsonOrText } from '../runtime/base/json.ts';
import { parseLeniently, schemaFrom } from '../runtime/base/json-schema.ts';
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

/** The server checks the arguments, since its schema may say more than zod can. Ours only repairs small mistakes. */
function argumentsFor(parameters: JsonSchema): z.ZodType<Record<string, unknown>> {
  let known: z.ZodType | undefined;
  const mended = (given: unknown): unknown => {
    try {
      known ??= schemaFrom(parameters);
      const { result, json } = parseLeniently(known, given);
      return result.success ? json : given;
    } catch {
      return given;
    }
  };
  return z.preprocess(mended, z.looseObject({}));
}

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

/** A tool of an MCP App may be meant for its buttons alone. */
function isForModels({ _meta }: ListedTool): boolean {
  const { visibility } = Object(_meta?.ui);
  return !Array.isArray(visibility) || visibility.includes('model');
}

async function toolsOf(client: Client, { only, prefix, needsApproval, timeoutMs }: Settings): Promise<Tool[]> {
  const listed = (await client.listTools(undefined, { timeout: timeoutMs })).tools;
  const tools = listed.filter(({ execution }) => execution?.taskSupport !== 'required');
  const offered = listed.map(({ name }) => name);
  // A misspelt name must not let a tool run with no approval.
  const unknown = [only, needsApproval].flat().find((name) => typeof name === 'string' && !offered.includes(name));
  if (unknown !== undefined) {
    throw new UsageError('not_found', `The MCP server has no tool named "${unknown}". It has: ${offered.join(', ')}.`);
  }
  const task = only?.find((wanted) => !tools.some(({ name }) => name === wanted));
  if (task)
    throw new UsageError('invalid_argument', `The MCP tool "${task}" runs only as a task, which is not supported.`);
  return tools
    .filter((one) => only?.includes(one.name) ?? isForModels(one))
    .map(({ name, description, inputSchema: { $schema: _, ...parameters } }) =>
      defineTool(
        {
          name: toolName(prefix + name),
          description,
          input: argumentsFor(parameters),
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
            const files = filesOf(result);
            const content = textOf(result, files);
            if (!result.isError) return files.length > 0 ? { content, files } : content;
            const notes = files.map(({ mediaType }) => `(${mediaType} is not shown)`);
            throw new RolechartError('mcp', [content, ...notes].join('\n').trim());
          },
        },
        { properties: {}, ...parameters },
      ),
    );
}

function textOf({ content, structuredContent }: CallToolResult, files: readonly AttachmentInput[]): string {
  const parts = content.flatMap((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return `${part.name}: ${part.uri}`;
    return part.type === 'resource' && 'text' in part.resource ? part.resource.text : [];
  });
  // Most servers repeat the structured result as text, as the protocol asks, and some only sum it up.
  // Others wrap their text, or all of their content, in one field.
  const [only, ...more] = Object.values(Object(structuredContent));
  const isWrapped = more.length === 0 && (isDeepStrictEqual(only, content) || parts.includes(only as string));
  const isRepeated = isWrapped || parts.some((text) => isDeepStrictEqual(jsonOrText(text), structuredContent));
  if (structuredContent !== undefined && !isRepeated) parts.push(JSON.stringify(structuredContent));
  // A file that is repeated there must not reach the model as base64.
  return files.reduce(
    (text, { data }) => (data ? text.replaceAll(`"${data}"`, '"(attached)"') : text),
    parts.join('\n'),
  );
}

function filesOf({ content }: CallToolResult): AttachmentInput[] {
  return content.flatMap((part) => {
    if (part.type === 'image' || part.type === 'audio') return { mediaType: part.mimeType, data: part.data };
    if (part.type !== 'resource' || !('blob' in part.resource)) return [];
    const { mimeType = 'application/octet-stream', blob, uri } = part.resource;
    return { mediaType: mimeType, data: blob, name: uri.split('/').at(-1)?.slice(-100) };
  });
}
