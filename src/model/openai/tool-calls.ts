import { randomUUID } from 'node:crypto';
import type { Json } from '../../../machines/message.ts';
import type { ModelRequest, ToolCall } from '../../runtime/api/model.ts';
import type { CallDelta } from './chunk.ts';
import { Fault } from './faults.ts';

const MAX_CALLS = 1000;

class Draft {
  id = '';
  name = '';
  arguments = '';
  extra: Json | undefined;
  readonly index: CallDelta['index'];
  #depth = 0;
  #inString = false;
  #escaped = false;

  constructor(index: CallDelta['index']) {
    this.index = index;
  }

  /** Whether the arguments' brackets have closed. Parsing them at every piece would take quadratic time. */
  get isWhole(): boolean {
    return this.arguments !== '' && this.#depth === 0;
  }

  append(piece: string): void {
    this.arguments += this.arguments ? piece : piece.trimStart();
    for (const character of piece) {
      if (this.#escaped) this.#escaped = false;
      else if (character === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = character === '\\';
      else if (character === '{') this.#depth++;
      else if (character === '}') this.#depth--;
    }
  }
}

/** Joins the pieces of tool calls. Any of index, id and name may be missing from a piece, or repeated across calls. */
export class ToolCalls {
  readonly #drafts: Draft[] = [];
  readonly #request: ModelRequest;

  constructor(request: ModelRequest) {
    this.#request = request;
  }

  add(delta: CallDelta): void {
    const { name = '', arguments: piece = '' } = delta.function ?? {};
    let draft = this.#continued(delta, name);
    if (draft?.isWhole && piece.trimStart().startsWith('{')) {
      if (draft.arguments === piece && delta.id && delta.id === draft.id) return;
      // Some servers open a call with empty arguments, and then send the real ones.
      if (draft.arguments === '{}' && !name) draft.arguments = '';
      else if (name) draft = undefined;
    }
    if (!draft) {
      if (!(delta.id || name || piece)) return;
      draft = new Draft(delta.index);
      if (this.#drafts.push(draft) > MAX_CALLS) throw unreadable(`The reply has more than ${MAX_CALLS} tool calls.`);
    }
    draft.id ||= delta.id;
    if (draft.name !== name) draft.name += name;
    draft.extra ??= delta.extra_content ?? undefined;
    draft.append(piece);
  }

  /** Arguments are never repaired: half a call must not run. */
  end(wasCut: boolean): ToolCall[] {
    const earlier = this.#request.messages.flatMap((message) => (message.role === 'tool' ? message.toolCallId : []));
    const taken = new Set(['', ...earlier]);
    return this.#drafts.map((draft) => {
      const id = taken.has(draft.id) ? `call_${randomUUID().replaceAll('-', '')}` : draft.id;
      taken.add(id);
      const echo = draft.extra !== undefined && { echo: { extra_content: draft.extra } };
      return { id, name: draft.name, arguments: argumentsOf(draft, wasCut), ...echo };
    });
  }

  #continued({ id, index }: CallDelta, name: string): Draft | undefined {
    const atIndex = (draft: Draft): boolean => index == null || draft.index == null || draft.index === index;
    const sameId = id ? this.#drafts.findLast((draft) => draft.id === id && atIndex(draft)) : undefined;
    const draft = sameId ?? this.#drafts.findLast(atIndex) ?? (id || name ? undefined : this.#drafts.at(-1));
    if (!draft) return undefined;
    if (id && draft.id && !sameId && (name || draft.isWhole)) return undefined;
    if (!name || !draft.name || name === draft.name) return draft;
    const spellsTool = this.#request.tools?.some((tool) => tool.name.startsWith(draft.name + name));
    return spellsTool && !draft.arguments ? draft : undefined;
  }
}

function argumentsOf(draft: Draft, wasCut: boolean): Json {
  if (!draft.name) throw unreadable('The model called a tool without naming it.');
  if (!draft.arguments && !wasCut) return {};
  try {
    return JSON.parse(draft.arguments) ?? {};
  } catch {
    const why = wasCut ? 'were cut off by the token limit' : 'are cut off or not valid JSON';
    throw unreadable(`The arguments for the tool "${draft.name.slice(0, 200)}" ${why}.`);
  }
}

function unreadable(message: string): Fault {
  return new Fault('bad_tool_arguments', message);
}
