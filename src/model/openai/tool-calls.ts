import type { Json } from '../../../machines/message.ts';
import type { ModelRequest } from '../../runtime/api/model.ts';
import { checkCallCount, type RawCall } from '../client/reply.ts';
import type { CallDelta } from './chunk.ts';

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
      checkCallCount(this.#drafts.push(draft));
    }
    draft.id ||= delta.id;
    if (draft.name !== name) draft.name += name;
    draft.extra ??= delta.extra_content ?? undefined;
    draft.append(piece);
  }

  end(): RawCall[] {
    return this.#drafts.map(({ id, name, arguments: text, extra }) => ({
      id,
      name,
      arguments: text,
      echo: extra === undefined ? undefined : { extra_content: extra },
    }));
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
