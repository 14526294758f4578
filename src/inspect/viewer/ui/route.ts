import { useEffect, useState } from 'preact/hooks';

/** All that a reload or a link keeps. It is the URL's fragment. */
export interface Route {
  /** Without it, the list. */
  readonly run?: string;
  /** The path of the selected actor. Without it, whoever is at work. */
  readonly actor?: string;
  /** The number of the event that the reader has stepped to. Without it, the latest. */
  readonly at?: string;
  /** The number of the event that began what the dialog shows. */
  readonly open?: string;
  readonly tab?: string;
  readonly search?: string;
  readonly filter?: string;
  readonly page?: string;
}

/** Safari throws at more than three changes of the URL a second. */
const WRITE_MS = 350;

const read = (): Route => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const hrefOf = (route: Route): string =>
  `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value !== undefined))}`;

let current = read();
let onChange: ((route: Route) => void) | undefined;
let pause: ReturnType<typeof setTimeout> | undefined;

function write(): void {
  pause = undefined;
  if (hrefOf(read()) === hrefOf(current)) return;
  history.replaceState(null, '', hrefOf(current));
  pause = setTimeout(write, WRITE_MS);
}

export const routeNow = (): Route => current;

/** Changes these parts in place. Only a link adds to the browser's history. */
export function go(change: Route): void {
  current = { ...current, ...change };
  onChange?.(current);
  if (!pause) write();
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    onChange = setRoute;
    addEventListener('hashchange', () => {
      current = read();
      setRoute(current);
    });
  }, []);
  return route;
}
