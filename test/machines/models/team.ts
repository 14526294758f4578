import { expect } from 'vitest';
import { team } from '../../../src/index.ts';
import { actor } from '../../support.ts';
import { getting, giving } from '../model.ts';

const crew = team({ name: 'crew', roles: [actor('Writer', ({ model }) => model.text('Write.'), { on: ['Request'] })] });

export default {
  walks: [[crew, { inputs: ['Go.', { cause: 'Other', content: 'Go.' }], replies: { Writer: ['a draft'] } }]],
  laws: { 'convene ends': ({ was }) => (was.message.cause ? 'unheard' : 'done') },
  ends({ steps, output, error }) {
    if (steps.at(-1).state !== 'done') return expect(error.code).toMatch(/unhandled|failed/);
    expect(output.messages.map(({ content }) => content)).toEqual(['Go.', 'a draft']);
    expect(output.last.from).toBe('Writer');
  },
  breakages: {
    'convene calls every input heard': giving('convene', (meeting) => ({ ...meeting, reason: 'idle' })),
    'convene loses the replies': giving('convene', (meeting) => ({ ...meeting, messages: [] })),
    'convene drops the cause': getting('convene', (message) => message.content ?? message),
  },
};
