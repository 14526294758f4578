import { z } from 'zod';
import { CAUSE, type Checked, type Project, workOf } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { ActionScope, Scope } from '../../runtime/api/scope.ts';
import { type Documents, readDocuments } from '../project/documents.ts';
import { clip, paragraphs, sections, sharedDocuments } from '../prompt.ts';

/** A step that is safe to repeat, as all of the team's are. A fault of the disk is an expected failure. */
export function io<Value>(scope: Scope, name: string, run: (scope: Scope) => Value | Promise<Value>): Promise<Value> {
  return scope.step(name, (inner) => withDiskErrors(async () => run(inner)), { idempotent: true });
}

export const withDiskErrors = <Value>(work: () => Promise<Value>): Promise<Value> =>
  work().catch((error: NodeJS.ErrnoException) => {
    throw error.syscall ? new RolechartError('file_system', error.message, { cause: error }) : error;
  });

const REFUSALS = ['unsafe_path', 'unreadable_file', 'protected_file', 'invalid_output'];

/** Hands what is wrong with a model's proposal to the chart, which decides whether it may propose again. */
export const checked = <Proposal>(check: Promise<Proposal>): Promise<Checked<Proposal>> =>
  check.catch((error) => {
    if (!(error instanceof RolechartError && REFUSALS.includes(error.code))) throw error;
    return { failure: { code: error.code, message: error.message } };
  });

/** The user's own words. The message that opens the run reaches every role. */
export const requestOf = ({ memory, message }: ActionScope): string => (memory[0] ?? message).content;

/** QA's report, when the turn is a repair. */
export const testFailureOf = ({ memory, message }: ActionScope): string | undefined =>
  message.cause === CAUSE.bug && message.id !== memory[0]?.id ? message.content : undefined;

export const documentsOf = async ({ dir, id: newest }: Project, id = newest): Promise<Documents | null> =>
  id === null ? null : readDocuments(dir, id);

const feedbackOf = ({ message }: ActionScope): string | undefined => workOf(message)?.feedback?.join('\n\n');

/** Waits for a person's yes or no. */
export const allows = (scope: Scope, question: string, data: unknown): Promise<boolean> =>
  scope.wait(question, { schema: z.boolean(), data });

/** What the run is for: the documents of the project if it has any, and then the change or the bug. */
export function briefing(scope: ActionScope, project: Project, documents: Documents | null): string {
  const request = clip(requestOf(scope), project.limits.promptChars / (project.limits.short ? 2 : 6));
  const work = sections({
    Request: project.job === 'build' && project.id === null && request,
    'Change to make': project.job === 'change' && request,
    'Bug to fix': project.job === 'fix' && request,
    'What the user wants changed since': feedbackOf(scope),
  });
  return paragraphs(documents ? sharedDocuments(project, documents) : '', work);
}

export const prose = z.string().trim().min(1);

/** `passed` alone decides, and a verdict that fails must say why. */
export const saysWhy = (passed: boolean, reasons: readonly unknown[]): boolean => passed || reasons.length > 0;
