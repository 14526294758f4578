import { render } from 'preact';
import type { Site } from '../protocol.ts';
import { CheckPage } from './check.tsx';
import { useRoute } from './route.ts';
import { RunListPage } from './run-list.tsx';
import { RunPage } from './run-page.tsx';
import { fetchText } from './server.ts';

function App({ site }: { site: Site }) {
  const route = useRoute();
  if (route.run === undefined && site.checks) return <CheckPage checks={site.checks} />;
  if (route.run === undefined) return <RunListPage site={site} route={route} />;
  return <RunPage key={route.run} site={site} route={route} runId={route.run} />;
}

render(<App site={JSON.parse(await fetchText('site.json'))} />, document.body);
