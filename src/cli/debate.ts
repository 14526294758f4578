import type { DebateOutput, Verdict } from '../../machines/workflows/debate.ts';
import { agent } from '../roles/agent.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { debate } from '../workflows/debate.ts';
import type { Narrator } from './progress.ts';
import type { Prepared } from './recipe.ts';
import { counted, safeBlock } from './terminal.ts';

export interface DebateRecipe {
  readonly debaters: number;
  /** What each argues for, or none. */
  readonly sides: readonly string[];
  readonly rounds: number;
}

const MODERATOR = 'Moderator';

const MANNER =
  'Speak in one short paragraph. Add something new each time, and concede a point when the others have the better reasons.';

const MODERATING =
  'You moderate a debate and take no side. Judge by the reasons that were given, not by who spoke last. The debate is finished when the debaters agree, or when they only repeat themselves.';

function stanceOf(seat: number, side: string | undefined): string {
  if (side) return `You are in a debate, and argue for this position: ${side}`;
  if (seat === 0) return 'You are in a debate. Propose the answer that you find best, and defend it.';
  return "You are in a debate. Look for the weakest point in the others' answers, and offer a better one if there is one.";
}

const narrate: Narrator = (event) => {
  if (event.type !== 'turn.ended' || event.status !== 'replied') return undefined;
  const { content, data, capped } = event.reply;
  if (event.role !== MODERATOR) return capped ? `${content} (cut off)` : content;
  const { finished, answer } = data as Verdict;
  return finished ? 'It is settled.' : `It is not settled.${answer ? ` So far: ${answer}` : ''}`;
};

function summary({ finished, answer, rounds }: DebateOutput): string {
  const ending = `${finished ? 'Settled' : 'Not settled'} after ${counted(rounds, 'round')}.`;
  return answer === null ? `\n${ending}` : `\n${ending}\n${finished ? 'Answer' : 'Best so far'}: ${safeBlock(answer)}`;
}

export function prepareDebate({ debaters, sides, rounds }: DebateRecipe): Prepared {
  const workflow = debate({
    debaters: Array.from({ length: debaters }, (_, seat) =>
      agent({ name: `Debater ${seat + 1}`, instructions: `${stanceOf(seat, sides[seat])}\n${MANNER}`, cause: 'Argue' }),
    ),
    moderator: agent({ name: MODERATOR, instructions: MODERATING, cause: 'Judge' }),
    maxRounds: rounds,
  });
  return {
    workflow: workflow as AnyWorkflow,
    narrate,
    report: (output: DebateOutput) => ({ json: output, text: summary(output) }),
  };
}
