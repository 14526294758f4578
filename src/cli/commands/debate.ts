import { type Command, Option } from 'commander';
import { wrongUsage } from '../exit.ts';
import { type RunFlags, runFlags, wholeNumber } from '../flags.ts';
import { readRequest } from '../request.ts';

interface DebateFlags extends RunFlags {
  from?: string;
  debaters: number;
  side?: string[];
  rounds: number;
}

const MAX_DEBATERS = 100;

export function debate(program: Command): void {
  const command = program
    .command('debate')
    .description('have agents debate a topic until a moderator has the answer')
    .argument('[topic]', 'what to debate; without it, standard input is read')
    .option('--from <file>', 'read the topic from a UTF-8 file; - is standard input')
    .option('--rounds <n>', 'the maximum number of rounds', wholeNumber(1), 3)
    .option('--debaters <n>', 'the number of debaters', wholeNumber(1), 2)
    .addOption(
      new Option('--side <position>', 'a debater who argues for this; give it once for each')
        .argParser((side: string, sides: string[] = []) => [...sides, side])
        .conflicts('debaters'),
    );
  runFlags(command).action(async (argument: string | undefined, flags: DebateFlags) => {
    const { side: sides = [], rounds } = flags;
    const debaters = sides.length || flags.debaters;
    if (debaters > MAX_DEBATERS) throw wrongUsage(`A debate can have at most ${MAX_DEBATERS} debaters.`);
    if (sides.some((side) => !side.trim())) throw wrongUsage('A --side is empty. Give a position to argue for.');
    const topic = await readRequest(argument, flags.from);
    const { launch } = await import('../launch.ts');
    await launch({ name: 'debate', options: { debaters, sides, rounds } }, { topic }, flags);
  });
}
