export { check } from './check/check.ts';
export type { CheckOptions, Fault, Problem, ProblemKind, Replay, Report, RunView } from './check/options.ts';
export { type VirtualClock, virtualClock } from './clock.ts';
export type { Invariants } from './invariants.ts';
export type { Coverage, Outcome, Path, PathStep, Paths, PathsOptions, Played, PlayedStep } from './paths/options.ts';
export { paths } from './paths/paths.ts';
export type { PossibleReply, Replies } from './replies.ts';
export { type Script, type ScriptedModel, type ScriptedParts, type ScriptedReply, scripted } from './scripted.ts';
