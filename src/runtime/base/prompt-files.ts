import type { Attachment } from '../../../machines/message.ts';
import { ModelError } from '../api/errors.ts';
import type { Model, ModelCallOptions, ModelRequest, PromptMessage } from '../api/model.ts';
import { describeFile, isUnreadableText } from './files.ts';
import { digest } from './json.ts';

const NONE: readonly Attachment[] = [];

export const filesOf = (message: PromptMessage | undefined): readonly Attachment[] =>
  (message && message.role !== 'assistant' && message.files) || NONE;

export const hasFiles = ({ messages }: ModelRequest): boolean => messages.some((one) => filesOf(one).length > 0);

const digests = new WeakMap<Attachment, string>();

function fileDigest(file: Attachment): string {
  if (!digests.has(file)) digests.set(file, digest(JSON.stringify(file)));
  return digests.get(file) as string;
}

/** Each file is hashed once: a conversation repeats them all in every call, and together they may not fit in a string. */
export function requestDigest(request: ModelRequest): string {
  if (!hasFiles(request)) return digest(JSON.stringify(request));
  const messages = request.messages.map((message) => ({ ...message, files: filesOf(message).map(fileDigest) }));
  return digest(JSON.stringify({ ...request, messages }));
}

/** The place of the message that is being answered, which only rounds of tool calls may follow. */
const askedAt = ({ messages }: ModelRequest): number =>
  messages.findLastIndex((one) => one.role !== 'tool' && !(one.role === 'assistant' && one.toolCalls?.length));

/** Those that the model is being asked about. Without them an answer would be worthless, so they are never left out. */
export const askedFiles = (request: ModelRequest): readonly Attachment[] => filesOf(request.messages[askedAt(request)]);

export const takesFile = ({ mediaTypes = [] }: Model, { mediaType }: Attachment): boolean =>
  mediaTypes.some((type) => (type.endsWith('*') ? mediaType.startsWith(type.slice(0, -1)) : type === mediaType));

/** The request with a note in place of each of these files, and a warning that says so. */
export function withoutFiles(
  request: ModelRequest,
  isLeftOut: (file: Attachment) => boolean,
  model: string,
  onWarning: ModelCallOptions['onWarning'],
): ModelRequest {
  const asked = askedAt(request);
  const messages = request.messages.map((message, at): PromptMessage => {
    const left = at === asked ? NONE : filesOf(message).filter(isLeftOut);
    if (message.role === 'assistant' || left.length === 0) return message;
    for (const file of left) {
      const why = isUnreadableText(file) ? 'its text is not UTF-8' : 'it cannot take it';
      onWarning?.(`"${model}" is not shown the file ${describeFile(file)}: ${why}.`);
    }
    const notes = left.map((file) => `(A file ${describeFile(file)} is not shown, since you cannot read it.)`);
    const { files = [], content, ...rest } = message;
    const kept = files.filter((file) => !left.includes(file));
    return { ...rest, content: [content, ...notes].join('\n').trimStart(), ...(kept.length > 0 && { files: kept }) };
  });
  return { ...request, messages };
}

/** The request as this model can take it. A model that knows nothing of files would drop them without a word. */
export function fitFiles(request: ModelRequest, model: Model, onWarning: ModelCallOptions['onWarning']): ModelRequest {
  if (!hasFiles(request)) return request;
  const { name, mediaTypes = [] } = model;
  const isForeign = (file: Attachment): boolean => !takesFile(model, file) || isUnreadableText(file);
  const refused = askedFiles(request).find(isForeign);
  if (!refused) return withoutFiles(request, isForeign, name, onWarning);
  if (isUnreadableText(refused)) {
    throw new ModelError(
      'unsupported_file',
      `The text of the file ${describeFile(refused)} is not UTF-8. Save it as UTF-8.`,
    );
  }
  const takes = mediaTypes.length > 0 ? `It takes ${mediaTypes.join(', ')}.` : 'It lists no `mediaTypes`.';
  throw new ModelError('unsupported_file', `"${name}" cannot take the file ${describeFile(refused)}. ${takes}`);
}
