import type { Client } from '../client/attempts.ts';
import { Fault } from '../client/faults.ts';
import { ReplyDraft } from '../client/reply.ts';
import type { Settings } from '../resilient.ts';
import { attempt } from './attempt.ts';
import { chatBody } from './chat-body.ts';
import { Completion } from './completion.ts';
import { type Dialect, firstDialect, lessonOf } from './dialect.ts';
import type { Endpoint } from './endpoint.ts';
import type { OpenAIOptions } from './openai.ts';
import { ResponseReader } from './response.ts';
import { responsesBody } from './responses-body.ts';
import { type Api, poster } from './sdk.ts';

/** Speaks one of OpenAI's two APIs, and adapts to what the server turns out to accept. */
export async function openaiClient(endpoint: Endpoint, api: Api, settings: OpenAIOptions & Settings): Promise<Client> {
  const { idleTimeoutMs, reasoningEffort: effort, body: given = {} } = settings;
  const post = await poster(endpoint, api);
  const isChat = api === 'chat';
  const reasoning = isChat ? { reasoning_effort: effort } : { reasoning: { ...Object(given.reasoning), effort } };
  const extra = { ...given, ...(effort && reasoning) };
  let known = firstDialect(endpoint.isOpenAI, settings.stream ?? given.stream !== false);
  // Reasoning with no opening tag is only known for what it is at its end. Once seen, text is held until then.
  let holdsText = false;

  const send: Client['send'] = async (request, options) => {
    const tried: Partial<Dialect> = {};
    const learned: Partial<Dialect> = {};
    for (;;) {
      const dialect = { ...known, ...tried };
      const sent = isChat
        ? chatBody(endpoint.model, request, dialect)
        : responsesBody(endpoint.model, request, dialect, given);
      const held = holdsText;
      let streamed = 0;
      const onText = (text: string): void => {
        streamed += text.length;
        options.onText(held ? '' : text);
      };
      const draft = new ReplyDraft(request, { ...options, onText });
      const body: Record<string, unknown> = { ...extra, ...sent.body };
      const reader = isChat ? new Completion(request, draft) : new ResponseReader(draft, body.max_output_tokens);
      try {
        const reply = await attempt({ ...options, target: endpoint, post, body, reader, idleTimeoutMs });
        // Only now is it certain that the changes were the cure.
        known = { ...known, ...learned };
        holdsText ||= streamed > reply.text.length;
        if (held) options.onText(reply.text);
        return reply;
      } catch (fault) {
        const lesson = fault instanceof Fault && !streamed && lessonOf(fault, dialect, sent, tried);
        if (!lesson) throw fault;
        Object.assign(tried, lesson.change);
        if (lesson.lasting) Object.assign(learned, lesson.change);
      }
    }
  };

  return { where: endpoint.url, secrets: endpoint.secrets, send };
}
