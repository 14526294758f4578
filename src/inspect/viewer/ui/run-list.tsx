import { useEffect, useRef } from 'preact/hooks';
import { FILTERS, RUNS_PER_PAGE, type RunList, type RunSummary, type Site, SPAWNED } from '../protocol.ts';
import { counted, money, number, timeOf } from './format.ts';
import { Header } from './header.tsx';
import { Pill, Tabs } from './parts.tsx';
import { go, hrefOf, type Route } from './route.ts';
import { useJson } from './server.ts';

const REFRESH_MS = 700;

const TITLES = { all: 'All', failed: 'Failed', waiting: 'Waiting', errors: 'With errors' };

function Row({ run }: { run: RunSummary }) {
  const { id, name, status, owner, input, error, errors, turns, tokens, usd, updatedAt } = run;
  return (
    <tr>
      <td class="id">
        <a href={hrefOf({ run: id })} title={id}>
          {id === SPAWNED ? '(no run)' : id}
        </a>
      </td>
      <td class="name">{name}</td>
      <td class="status">
        <Pill status={status} />
        {errors > 0 && <span class="errors">{counted(errors, 'error')}</span>}
      </td>
      <td class="about">
        <span>{input}</span>
        {error && <span class="error">{error}</span>}
      </td>
      <td class="owner">{owner}</td>
      <td class="number turns">{number(turns)}</td>
      <td class="number tokens">{number(tokens)}</td>
      <td class="number cost">{usd > 0 && money(usd)}</td>
      <td class="number updated">{timeOf(updatedAt)}</td>
    </tr>
  );
}

const COLUMNS = { id: 'Id', name: 'Name', status: 'Status', about: 'Input, and last error', owner: 'Owner' };
const FIGURES = { turns: 'Turns', tokens: 'Tokens', cost: 'Cost', updated: 'Updated' };

export function RunListPage({ site, route }: { site: Site; route: Route }) {
  const { search = '' } = route;
  const filter = FILTERS.find((each) => each === route.filter) ?? 'all';
  const page = Math.max(1, Number.parseInt(route.page ?? '', 10) || 1);
  const query = new URLSearchParams({ search, filter, page: String(page - 1) });
  const { value: list, fault, isStale } = useJson<RunList>(`runs.json?${query}`, { everyMs: REFRESH_MS });
  const { runs = [], total, hasMore = false } = list ?? {};

  // Once the reader has a list before them, it is not taken away.
  const mayOpen = useRef(Object.keys(route).length === 0 || site.kind === 'run');
  useEffect(() => {
    if (mayOpen.current && list?.sole !== undefined) go({ run: list.sole });
    if (runs.length > 0) mayOpen.current = false;
  }, [list]);

  const first = (page - 1) * RUNS_PER_PAGE;
  const range = `${number(first + 1)}–${number(first + runs.length)}${total === undefined ? '' : ` of ${number(total)}`}`;
  const isNarrowed = search !== '' || filter !== 'all' || page > 1;
  const nothing = isNarrowed ? 'No run matches.' : site.kind === 'live' ? 'Nothing has happened yet.' : 'No runs.';
  return (
    <div id="list-page">
      <Header notice={fault}>
        <span id="run-name">Runs</span>
      </Header>
      <main class="panel" aria-busy={isStale}>
        <div class="bar">
          <input
            type="search"
            placeholder="Search by id, name, owner or input"
            aria-label="Search"
            value={search}
            onInput={({ currentTarget }) => go({ search: currentTarget.value || undefined, page: undefined })}
          />
          <Tabs titles={TITLES} chosen={filter} choose={(chosen) => go({ filter: chosen, page: undefined })} />
          <output id="range">{isStale ? 'Reading…' : runs.length > 0 && range}</output>
          <button type="button" disabled={page === 1} onClick={() => go({ page: String(page - 1) })}>
            Newer
          </button>
          <button type="button" disabled={!hasMore || isStale} onClick={() => go({ page: String(page + 1) })}>
            Older
          </button>
        </div>
        <div class="scroll" key={page}>
          <table id="runs">
            <thead>
              <tr>
                {Object.entries({ ...COLUMNS, ...FIGURES }).map(([column, title]) => (
                  <th class={column in FIGURES ? `number ${column}` : column}>{title}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {runs.map((run) => (
                <Row key={run.id} run={run} />
              ))}
            </tbody>
          </table>
          {list && runs.length === 0 && <p class="empty">{nothing}</p>}
        </div>
      </main>
    </div>
  );
}
