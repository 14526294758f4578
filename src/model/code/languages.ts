import { posix } from 'node:path';

/** The extensions, file names and fence tags that mean each language. Near relatives share a row. */
const SPELLINGS = {
  script: 'js jsx mjs cjs javascript node ts tsx mts cts typescript',
  python: 'py pyi python python3',
  c: 'c h cc cpp cxx hpp c++',
  csharp: 'cs csharp c#',
  go: 'go golang',
  rust: 'rs rust',
  java: 'java',
  kotlin: 'kt kts kotlin',
  swift: 'swift',
  ruby: 'rb ruby',
  php: 'php',
  lua: 'lua',
  css: 'css scss less',
  markup: 'html htm xml svg vue svelte',
  json: 'json jsonc json5',
  shell: 'sh bash zsh shell',
  powershell: 'ps1 powershell pwsh',
  sql: 'sql',
  yaml: 'yml yaml',
  toml: 'toml',
  make: 'mk make makefile',
  docker: 'docker dockerfile',
  markdown: 'md mdx markdown',
  text: 'txt text plain plaintext rst license',
  diff: 'diff patch',
  session: 'console output terminal pycon',
  mermaid: 'mmd mermaid',
};

export type Language = keyof typeof SPELLINGS;

const BY_SPELLING = new Map(
  Object.entries(SPELLINGS).flatMap(([language, words]) =>
    words.split(' ').map((word): [string, Language] => [word, language as Language]),
  ),
);

/** The language of a file name, or of a fence's tag. */
export function languageOf(name: string): Language | undefined {
  return BY_SPELLING.get(posix.basename(name).toLowerCase().split('.').at(-1) ?? '');
}

export function commentsWithHash(language: Language | undefined): boolean {
  return !language || ['python', 'ruby', 'shell', 'powershell', 'yaml', 'toml', 'make', 'docker'].includes(language);
}

export function isDocument(language: Language | undefined): boolean {
  return language === 'markdown' || language === 'text';
}
