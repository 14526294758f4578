import { setImmediate, setTimeout } from 'node:timers/promises';
import { ModelError, type ModelErrorCode, UsageError } from '../../runtime/api/errors.ts';
import type { ModelCallOptions, ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { type Call, readRecording, replyOf, storedRequest, textOf } from './recording.ts';

/** How long a reply waits for one that overtook it in the recording, and that may not be asked for this time. */
const GRACE_MS = 250;
/** How long a call that was cancelled in the recording waits to be cancelled again. */
const CANCEL_MS = 3000;
const MAX_DIFF_LINES = 40;
const MAX_LINE_LENGTH = 400;

/** Gives a recording's replies to the prompts that got them. */
export class Player {
  readonly #path: string;
  readonly #calls: readonly Call[];
  readonly #byText = new Map<string, Call[]>();
  readonly #uses = new Map<Call, number>();
  readonly #answered = new Set<Call>();
  #lastAnswer: Promise<unknown> = Promise.resolve();

  constructor(path: string) {
    this.#path = path;
    this.#calls = readRecording(path);
    for (const call of this.#calls) {
      const text = textOf(call.request);
      this.#byText.set(text, [...(this.#byText.get(text) ?? []), call]);
    }
  }

  async play(model: string, request: ModelRequest, options: ModelCallOptions): Promise<ModelReply> {
    const text = textOf(storedRequest(request));
    const same = this.#byText.get(text);
    if (!same) throw await this.#missing(request, text);
    const ofModel = same.filter((call) => call.model === model);
    const usesOf = (call: Call): number => this.#uses.get(call) ?? 0;
    // A prompt that was sent several times gets its replies in turn.
    const call = (ofModel.length > 0 ? ofModel : same).reduce((a, b) => (usesOf(b) < usesOf(a) ? b : a));
    this.#uses.set(call, usesOf(call) + 1);
    if (call.model !== model)
      options.onWarning?.(`${this.#path} was recorded with ${call.model}, and not with ${model}.`);
    if (call.error?.code === 'cancelled') {
      await setTimeout(CANCEL_MS, undefined, { signal: options.signal }).finally(() => this.#answered.add(call));
      const problem = `${this.#path} has no reply to this prompt of ${request.label.role}, since that call was cancelled.`;
      throw new UsageError('not_found', `${problem} Record again with ROLECHART_RECORD=1.`);
    }
    await this.#awaitTurn(call);
    options.signal.throwIfAborted();
    if (!call.reply) throw new ModelError(call.error?.code as ModelErrorCode, call.error?.message ?? '');
    const reply = replyOf(call.reply);
    if (reply.text) options.onText(reply.text);
    return reply;
  }

  /** Calls that were under way together end in the order in which they did, since later prompts show that order. */
  async #awaitTurn(call: Call): Promise<void> {
    const earlier = this.#calls.filter(({ ended }) => call.began < ended && ended < call.ended);
    for (let waited = 0, count = this.#answered.size; waited < GRACE_MS; waited++) {
      if (earlier.every((other) => this.#answered.has(other))) break;
      await setTimeout(1);
      if (count < this.#answered.size) [waited, count] = [0, this.#answered.size];
    }
    this.#lastAnswer = this.#lastAnswer.then(() => setImmediate());
    await this.#lastAnswer;
    this.#answered.add(call);
  }

  async #missing({ label }: ModelRequest, text: string): Promise<UsageError> {
    const { structuredPatch } = await import('diff');
    const lines = new Set(text.split('\n'));
    const distance = (other: string): number => {
      const own = new Set(other.split('\n'));
      return lines.size + own.size - 2 * [...own].filter((line) => lines.has(line)).length;
    };
    const [nearest] = [...this.#byText.keys()]
      .map((one) => ({ one, far: distance(one) }))
      .sort((a, b) => a.far - b.far);
    const { hunks } = structuredPatch('', '', `${nearest?.one ?? ''}\n`, `${text}\n`, '', '', { context: 2 });
    const diff = hunks.flatMap((hunk) => around(hunk.lines));
    const problem = [
      `${this.#path} does not have this prompt of ${label.role}.${label.action}.`,
      'If the change is meant, record again with ROLECHART_RECORD=1. The nearest (-) differs from it (+) so:',
    ];
    const shown = diff.length > MAX_DIFF_LINES ? [...diff.slice(0, MAX_DIFF_LINES), '…'] : diff;
    return new UsageError('not_found', [problem.join(' '), ...shown].join('\n'));
  }
}

/** Cuts long lines to the part in which the first line that was removed and the first that was added begin to differ. */
function around(lines: readonly string[]): string[] {
  const [old = '', now = ''] = ['-', '+'].map((sign) => lines.find((line) => line.startsWith(sign)));
  let same = 1;
  while (same < old.length && old[same] === now[same]) same++;
  const start = Math.max(1, same - MAX_LINE_LENGTH / 2);
  return lines.map((line) =>
    line.length > MAX_LINE_LENGTH ? `${line[0]} …${line.slice(start, start + MAX_LINE_LENGTH)}…` : line,
  );
}
