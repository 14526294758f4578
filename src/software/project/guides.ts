import { existsSync, realpathSync } from 'node:fs';
import { join, posix, relative } from 'node:path';
import type { Project } from '../../../machines/software/types.ts';
import { clip, paragraphs } from '../prompt.ts';
import { readTexts } from './files.ts';
import { isEnvFile } from './paths.ts';
import { foldersAbove } from './test-command.ts';

const NAME = 'AGENTS.md';

/** The root's AGENTS.md and the one nearest to each file, but for those that are `known`, as a part of a prompt. */
export function guidesFor(
  { dir, limits }: Project,
  files: readonly string[],
  known: readonly string[] = [],
): { paths: string[]; text: string } {
  const exists = (path: string): boolean => existsSync(join(dir, path));
  const nearest = files.flatMap(
    (file) =>
      foldersAbove(file)
        .map((folder) => posix.join(folder, NAME))
        .find(exists) ?? [],
  );
  const paths = [...new Set([NAME, ...nearest])].filter((path) => exists(path) && !known.includes(path));
  const texts = paths.flatMap((path) => {
    // It is often a link to the same rules under another name. One that leaves the project is not read.
    const target = relative(realpathSync(dir), realpathSync(join(dir, path)));
    return readTexts(dir, isEnvFile(target) ? [] : [target]).map(
      ({ text }) => `# The project's rules, from ${path}\n\n${clip(text.trim(), limits.promptChars / 6)}`,
    );
  });
  return { paths, text: paragraphs(...texts) };
}
