// The software team's diff and test output are the results of its steps, so a stored run has them too.

import { duration } from './format.ts';
import { Fold, Pill, Text } from './parts.tsx';
import type { Span } from './story.ts';
import type { View } from './view.ts';

const TEAM = 'softwareTeam';

function stepsOf({ story, position, connection }: View): Span[] {
  const isTeam = (connection.told.summary?.name ?? story.root.name) === TEAM;
  return isTeam ? story.spans.filter(({ kind, until }) => kind === 'step' && until <= position) : [];
}

/** A step's result may be too long to be kept, and the run's output never is. */
export function diffOf(view: View): string | undefined {
  const results = stepsOf(view).map(({ ended }) => ended?.value);
  if (results.length > 0) results.push(view.story.events[view.position]?.value);
  return results.map((result) => Object(result).diff).findLast((diff) => typeof diff === 'string' && diff !== '');
}

interface TestRun {
  readonly span: Span;
  readonly passed: boolean;
  readonly report: string;
}

export const testRunsOf = (view: View): TestRun[] =>
  stepsOf(view).flatMap((span) => {
    const value = Object(span.ended?.value);
    // A step that also notes which files the command rewrote has the outcome under `result`.
    const { passed, report } = Object(value.result ?? value);
    return typeof passed === 'boolean' && typeof report === 'string' ? [{ span, passed, report }] : [];
  });

export function TestRuns({ view: { story }, runs }: { view: View; runs: readonly TestRun[] }) {
  return (
    <div id="tests" class="scroll padded">
      {runs.map(({ span, passed, report }, index) => {
        const title = (
          <>
            <Pill status={passed ? 'passed' : 'failed'} /> <b>Run {index + 1}</b> by {span.actor.name}, at{' '}
            {duration(span.started.at - story.start)}
          </>
        );
        return (
          <section key={span.since} class="card">
            <Fold title={title} open={index === runs.length - 1}>
              <Text text={report} room={20} code />
            </Fold>
          </section>
        );
      })}
    </div>
  );
}
