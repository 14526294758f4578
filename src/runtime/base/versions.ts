import { UsageError } from '../api/errors.ts';

/** A workflow or a role. */
interface Versioned<Self> {
  readonly kind: string;
  readonly name: string;
  readonly version?: number;
  readonly previous?: readonly Self[];
}

const withPrevious = <Self extends Versioned<Self>>(definition: Self): Self[] => [
  definition,
  ...(definition.previous ?? []).flatMap(withPrevious),
];

export function checkVersions<Self extends Versioned<Self>>({
  kind,
  name,
  version = 1,
  previous = [],
}: Versioned<Self>): void {
  const refuse = (problem: string): UsageError => new UsageError('invalid_argument', `The ${kind} ${name} ${problem}`);
  if (!Number.isSafeInteger(version) || version < 1) throw refuse('needs a whole number, 1 or more, as `version`.');
  if (!Array.isArray(previous) || previous.some((old) => old?.kind !== kind || old.name !== name)) {
    throw refuse(`needs a list of ${kind}s that are also named ${name} as \`previous\`.`);
  }
  const known = new Map<number, Self>();
  for (const old of (previous as readonly Self[]).flatMap(withPrevious)) {
    const { version: number = 1 } = old;
    if (number >= version) throw refuse(`is version ${version}, so \`previous\` cannot have version ${number}.`);
    if ((known.get(number) ?? old) !== old) throw refuse(`has two of version ${number} in \`previous\`.`);
    known.set(number, old);
  }
}

export const findVersion = <Self extends Versioned<Self>>(definition: Self, version = 1): Self | undefined =>
  withPrevious(definition).find((one) => (one.version ?? 1) === version);

/** Says that stored work began on a version which the code does not have. */
export const missingVersion = <Self>({ kind, name }: Versioned<Self>, version = 1): string =>
  `it began on version ${version} of the ${kind} ${name}, which is neither the code's \`version\` nor in its \`previous\``;
