import type { PromptWatcher } from '../core/effects.ts';
import type { Session } from '../core/session.ts';
import { Prompts } from '../journal/prompts.ts';
import type { Store } from '../store/store.ts';

/** Adds each prompt of a stored run to its journal. */
export function keepPrompts(store: Store): PromptWatcher {
  const known = new WeakMap<Session, Promise<Prompts>>();
  const earlier = async (runId: string): Promise<Prompts> => {
    const prompts = new Prompts();
    // Without the earlier ones, the next prompt is only written whole.
    const entries = await store.read(runId, 0).catch(() => []);
    for (const entry of entries) if (entry.type === 'note.prompt') prompts.read(entry);
    return prompts;
  };
  return async ({ session, key, origin }, request) => {
    if (!session.run) return;
    const prompts = known.get(session) ?? earlier(session.run.id);
    known.set(session, prompts);
    session.recorder.note((await prompts).write(key, request), origin);
  };
}
