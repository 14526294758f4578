import { agent, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { recordingStore } from '../../runtime/recording-store.ts';
import { testSystem } from '../../support.ts';

export const weather = tool({
  name: 'weather',
  description: 'The weather in a city.',
  input: z.object({ city: z.string() }),
  run: ({ city }) => `Rain in ${city}`,
});

/** A reply that calls these tools, each a name or `[name, arguments]`. */
export const calling = (...calls) => ({
  toolCalls: calls.map((call) => (typeof call === 'string' ? { name: call } : { name: call[0], arguments: call[1] })),
});

/** A scripted model that refuses, as servers do, a prompt in which calls and results do not pair up. */
export function strictModel(script, options) {
  const model = scripted(script, options);
  const prompts = [];
  const call = (request, callOptions) => {
    const unanswered = [];
    for (const message of request.messages) {
      if (message.role === 'tool') expect(message.toolCallId).toBe(unanswered.shift());
      else expect(unanswered.splice(0, Infinity, ...(message.toolCalls ?? []).map(({ id }) => id))).toEqual([]);
    }
    expect(unanswered).toEqual([]);
    prompts.push(request.messages.map(({ role, content }) => `${role}: ${content}`));
    return model.call(request, callOptions);
  };
  return { ...model, call, prompts };
}

/** Spawns an agent named Alice on this script. */
export function alice(script, options = {}, systemOptions = {}) {
  const model = strictModel(script);
  const system = testSystem({ model, ...systemOptions });
  return { system, model, alice: system.spawn(agent({ name: 'Alice', ...options })) };
}

export const callsIn = (memory) => memory.flatMap(({ cause, data }) => (cause === 'ToolUse' ? data.calls : []));

export const resultsOf = async (speaker) => callsIn(await speaker.memory()).map(({ result }) => result);

/**
 * Plays the run with the id `run` unbroken, and then on from each of its commits, as after a kill there. Each must give
 * the same `output`, and send just the `prompts` that had no stored reply.
 */
export async function expectSameAfterAnyKill(play) {
  const recording = recordingStore();
  const { output, prompts } = await play(recording);
  expect(recording.commits.length).toBeGreaterThan(2);
  for (let count = 1; count <= recording.commits.length; count++) {
    const store = await recording.after(count);
    const paid = (await store.read('run', 0)).filter(({ type }) => type === 'model.ended').length;
    expect(await play(store), `after commit ${count}`).toEqual({ output, prompts: prompts.slice(paid) });
  }
  return prompts;
}
