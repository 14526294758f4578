// One reply, as each API streams it, and a model of each kind that is pointed at a mock server.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createAnthropic as createAnthropic4 } from 'anthropic-4';
import { createGoogleGenerativeAI as createGoogle4 } from 'google-4';
import { openai } from 'rolechart';
import { aiSdk, modelFetch } from 'rolechart/ai-sdk';
import { DONE, delta, event } from './server.ts';

export const KEY = 'Zq9-top-secret-7Xw';
export const SIGNATURE = 'c2lnbmVk';
/** What each reply below reports. */
export const USAGE = { inputTokens: 100, outputTokens: 20, cachedInputTokens: 60 };

const typed = (data) => `event: ${data.type}\n${event(data)}`;
const halves = (text) => (text ? [text.slice(0, text.length / 2), text.slice(text.length / 2)] : []);

// Each takes `{ text?, call?: { name, input }, thinks?, cut? }`. `cut` means that the token limit ended it.

export function chat({ text = '', call, thinks, cut }) {
  const calls = call
    ? [{ index: 0, id: 'c1', function: { name: call.name, arguments: JSON.stringify(call.input) } }]
    : [];
  const usage = { prompt_tokens: 100, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 60 } };
  return {
    chunks: [
      delta(thinks ? { reasoning_details: [{ type: 'reasoning.encrypted', data: SIGNATURE }] } : {}),
      ...halves(text).map((content) => delta({ content })),
      delta({ tool_calls: calls }),
      delta({}, cut ? 'length' : 'stop') + event({ choices: [], usage }) + DONE,
    ],
  };
}

export function responses({ text = '', call, thinks, cut }) {
  const output = [
    thinks && { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: SIGNATURE },
    text && {
      type: 'message',
      id: 'msg_1',
      role: 'assistant',
      content: [{ type: 'output_text', text, annotations: [] }],
    },
    call && {
      type: 'function_call',
      id: 'fc_1',
      call_id: 'c1',
      name: call.name,
      arguments: JSON.stringify(call.input),
      status: 'completed',
    },
  ].filter(Boolean);
  const usage = { input_tokens: 100, output_tokens: 20, input_tokens_details: { cached_tokens: 60 } };
  const status = cut ? 'incomplete' : 'completed';
  const response = { id: 'r', status, output, usage, incomplete_details: cut ? { reason: 'max_output_tokens' } : null };
  const items = output.flatMap((item, output_index) => [
    { type: 'response.output_item.added', output_index, item },
    ...halves(item.content && text).map((piece) => ({
      type: 'response.output_text.delta',
      item_id: item.id,
      output_index,
      delta: piece,
    })),
    ...halves(item.arguments).map((piece) => ({
      type: 'response.function_call_arguments.delta',
      item_id: item.id,
      output_index,
      delta: piece,
    })),
    { type: 'response.output_item.done', output_index, item },
  ]);
  return { chunks: [...items, { type: `response.${status}`, response }].map(typed), whole: response };
}

export function anthropic({ text = '', call, thinks, cut }) {
  const blocks = [
    thinks && [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: 'Hm.' },
      { type: 'signature_delta', signature: SIGNATURE },
    ],
    text && [{ type: 'text', text: '' }, ...halves(text).map((piece) => ({ type: 'text_delta', text: piece }))],
    call && [
      { type: 'tool_use', id: 'c1', name: call.name, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(call.input) },
    ],
  ].filter(Boolean);
  const usage = { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 20 };
  const stop_reason = cut ? 'max_tokens' : call ? 'tool_use' : 'end_turn';
  const events = blocks.flatMap(([content_block, ...deltas], index) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((piece) => ({ type: 'content_block_delta', index, delta: piece })),
    { type: 'content_block_stop', index },
  ]);
  return {
    chunks: [
      typed({ type: 'message_start', message: { id: 'm', role: 'assistant', usage } }),
      ...events.map(typed),
      typed({ type: 'message_delta', delta: { stop_reason }, usage }) + typed({ type: 'message_stop' }),
    ],
    whole: { type: 'message', content: [{ type: 'text', text }], stop_reason, usage },
  };
}

export function google({ text = '', call, thinks, cut }) {
  const parts = [
    ...halves(text).map((piece) => ({ text: piece })),
    ...(call
      ? [{ functionCall: { name: call.name, args: call.input }, thoughtSignature: thinks ? SIGNATURE : undefined }]
      : []),
  ];
  const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 20, cachedContentTokenCount: 60 };
  const finishReason = cut ? 'MAX_TOKENS' : 'STOP';
  const last = (some) => ({ candidates: [{ content: { role: 'model', parts: some }, finishReason }], usageMetadata });
  const pieces = parts.map((part) => ({ candidates: [{ content: { role: 'model', parts: [part] } }] }));
  return { chunks: [...pieces, last([])].map(event), whole: last(parts) };
}

const provided = (create, id) => (baseURL, options) =>
  aiSdk(create({ baseURL, apiKey: KEY, fetch: modelFetch })(id), options);
const ours = (api) => (baseURL, options) => openai('mock', { baseURL, apiKey: KEY, api, ...options });

export const KINDS = [
  { kind: 'chat completions', says: chat, modelAt: ours('chat') },
  { kind: 'Responses', says: responses, modelAt: ours('responses') },
  { kind: 'Anthropic v3', says: anthropic, modelAt: provided(createAnthropic, 'claude-sonnet-4-5') },
  { kind: 'Anthropic v4', says: anthropic, modelAt: provided(createAnthropic4, 'claude-sonnet-4-5') },
  { kind: 'Google v3', says: google, modelAt: provided(createGoogleGenerativeAI, 'gemini-2.5-pro') },
  { kind: 'Google v4', says: google, modelAt: provided(createGoogle4, 'gemini-2.5-pro') },
  { kind: "OpenAI's provider", says: responses, modelAt: provided(createOpenAI, 'gpt-5.5') },
];

export const kindOf = (name) => KINDS.find(({ kind }) => kind === name);
