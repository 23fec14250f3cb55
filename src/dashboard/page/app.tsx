import { useMemo, useState } from 'preact/hooks';
import type { Status } from '../protocol.ts';
import { type Link, useFeed } from './api.ts';
import { Charts } from './charts.tsx';
import { Fleets } from './fleets.tsx';
import { capitalised } from './format.ts';
import { useNotices } from './notices.tsx';
import { applyOverview, failuresByFleet, NO_OVERVIEW } from './overview.ts';
import { Empty, IconButton, Problem } from './parts.tsx';
import { ServerPanel } from './server-panel.tsx';
import { Servers } from './servers.tsx';

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
}

function Header({ status, tone, health }: { status?: Status; tone: string; health: string }) {
  return (
    <header class="top">
      <img src="/icon.svg" alt="" width="24" height="24" />
      <h1>Regatta</h1>
      {status && (
        <p class="place">
          <span title="Installation">{status.url}</span>
          <b title="Namespace">{status.namespace}</b>
        </p>
      )}
      <span class={`badge ${tone}`}>{health}</span>
      <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
    </header>
  );
}

function outageOf(link: Link, status?: Status): { title: string; text: string } | undefined {
  if (link === 'lost') {
    const text = 'What you see may be out of date. If "regatta dashboard" has stopped, run it again.';
    return { title: 'Lost the connection to the dashboard.', text };
  }
  if (!status?.outage) return undefined;
  const text = `What you see may be out of date; trying again. ${capitalised(status.outage)}`;
  return { title: 'Cannot follow the installation.', text };
}

export function App() {
  const { state, link } = useFeed('overview', NO_OVERVIEW, applyOverview);
  const { perform, notices } = useNotices();
  const [fleet, setFleet] = useState<string>();
  const [opened, setOpened] = useState<string>();
  const { status } = state;
  const failures = useMemo(() => failuresByFleet(state.servers), [state.servers]);

  if (link === 'locked') {
    return (
      <div class="app">
        <Header tone="leaving" health="Locked" />
        <main class="alone">
          <Empty title="This page needs its link">
            Each run of the dashboard has a token of its own. Open the link that{' '}
            <code>regatta dashboard --no-open</code> prints.
          </Empty>
        </main>
      </div>
    );
  }

  const outage = outageOf(link, status);
  const [tone, health] = outage
    ? ['failed', 'Disconnected']
    : status?.isLoaded
      ? ['ready', 'Live']
      : ['starting', 'Connecting'];
  const chosen = state.fleets.some(({ name }) => name === fleet) ? fleet : undefined;
  const changes = { perform, canAct: !outage };
  return (
    <div class="app">
      <Header status={status} tone={tone} health={health} />
      <div role="alert">{outage && <Problem title={outage.title}>{outage.text}</Problem>}</div>
      {status?.isLoaded ? (
        <main class={outage ? 'columns stale' : 'columns'}>
          <Fleets
            fleets={state.fleets}
            chosen={chosen}
            onChoose={setFleet}
            failures={failures}
            onOpen={setOpened}
            {...changes}
          />
          <div class="middle">
            <Charts samples={state.samples} problem={outage ? undefined : status.metricsProblem} />
            <Servers
              servers={state.servers}
              failuresProblem={outage ? undefined : status.failuresProblem}
              fleet={chosen}
              opened={opened}
              onOpen={setOpened}
              onAllFleets={() => setFleet(undefined)}
            />
          </div>
          {opened && <ServerPanel key={opened} name={opened} onClose={() => setOpened(undefined)} {...changes} />}
        </main>
      ) : (
        <main class="alone">
          <Empty title={outage ? 'Nothing to show yet' : 'Loading Fleets and servers…'} />
        </main>
      )}
      {notices}
    </div>
  );
}
