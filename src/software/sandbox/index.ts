export { type ConfinedOptions, quoted, runConfined, sandboxProblem } from './confine.ts';
export { withoutSecrets } from './environment.ts';
export { type Outcome, runShell, type ShellOptions } from './shell.ts';
