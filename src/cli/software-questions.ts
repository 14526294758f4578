import type { Wait } from '../runtime/api/events.ts';
import type { SoftwareTeamOptions } from '../software/options.ts';
import { sandboxProblem } from '../software/sandbox/index.ts';
import type { Prompt, Questioner } from './questions.ts';
import { safeBlock, safeLine, visibleText } from './terminal.ts';

const SHOWN_TESTS = 10;

const COLOURS: Readonly<Record<string, string>> = { '+': '32', '-': '31', '@': '36' };

export const shownDiff = (diff: string, inColour: boolean): string =>
  visibleText(diff.replaceAll('\r\n', '\n').trimEnd()).replace(/^[-+@].*/gm, (line) =>
    inColour ? `\x1b[${COLOURS[line[0] as string]}m${line}\x1b[0m` : line,
  );

export const hasColour = (screen: NodeJS.WriteStream): boolean => screen.isTTY === true && screen.hasColors();

function proposal(data: unknown): string {
  const { diff, files, edited = [] } = Object(data);
  const warning =
    edited.length > 0 ? `\nEdited since the team wrote them, and untested: ${safeLine(edited.join(', '))}` : '';
  return `${shownDiff(diff, hasColour(process.stdout))}\n\nFiles: ${safeLine(files.join(', '))}${warning}`;
}

export const describeWait = ({ name, data }: Wait): string | undefined =>
  name === 'diff' ? `${proposal(data)}\nThe run waits for yes, no, or what to change:` : undefined;

/** All of it, with nothing hidden: the user agrees to exactly this. */
const indented = (text: unknown): string => visibleText(String(text)).replace(/^/gm, '    ');

/** The questions of the software team, in words. "Always" holds for one kind of question, until the command ends. */
export function softwareQuestions({ allowHosts = [], acceptFailing }: SoftwareTeamOptions): Questioner {
  const always = new Set<string>();
  const yesOrNo = async (prompt: Prompt, text: string, kind?: string): Promise<boolean> => {
    if (kind && always.has(kind)) return true;
    const choices = kind ? '[y]es, [n]o or [a]lways: ' : '[y]es or [n]o: ';
    for (let line = await prompt(`${text}\n${choices}`); ; line = await prompt(choices)) {
      if (kind && /^a(?:lways)?$/i.test(line)) return Boolean(always.add(kind));
      if (/^(?:y|yes|n|no)$/i.test(line)) return /^y/i.test(line);
    }
  };
  const mayRun = async (prompt: Prompt, what: string, command: unknown): Promise<boolean> => {
    const problem = await sandboxProblem();
    const network =
      allowHosts.length > 0 ? `may reach ${allowHosts.join(', ')}` : 'has no network without --allow-host';
    const where = problem
      ? `It would run UNCONFINED, with your rights. ${safeBlock(problem)}`
      : `It runs in the sandbox, and ${network}.`;
    return yesOrNo(prompt, `${what}\n${indented(command)}\n${where}`, 'command');
  };

  return async ({ name, data }, prompt) => {
    const { arguments: given, script, path, change, tests, question } = Object(data);
    switch (name) {
      case 'approval':
        return mayRun(prompt, 'The Engineer wants to run:', given.command);
      case 'test-script':
        return mayRun(prompt, 'The tests need a script that this run wrote:', script);
      case 'test-edit':
        return yesOrNo(prompt, `The Engineer wants to change the test ${safeLine(path)}:\n${indented(change)}`, 'test');
      case 'failing-tests': {
        if (acceptFailing) return true;
        const names = [...tests.slice(0, SHOWN_TESTS), ...(tests.length > SHOWN_TESTS ? ['…'] : [])].join('\n');
        return yesOrNo(
          prompt,
          `Nothing new fails, but these failed before and were not repaired:\n${indented(names)}\nContinue anyway?`,
        );
      }
      case 'diff': {
        const choices = 'Accept it? [y]es, [n]o, or say what to change: ';
        let line = await prompt(`${proposal(data)}\n${choices}`);
        while (line === '') line = await prompt(choices);
        return line;
      }
      default:
        return (await prompt(`The Engineer asks:\n${indented(question)}\n> `)) || 'No answer. Decide yourself.';
    }
  };
}
