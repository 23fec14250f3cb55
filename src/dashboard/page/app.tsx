import { useEffect } from 'preact/hooks';
import type { Status } from '../protocol.ts';
import { type Link, useStream } from './api.ts';
import { ChangesProvider } from './changes.tsx';
import { Charts } from './charts.tsx';
import { FleetPanel } from './fleet-panel.tsx';
import { Fleets } from './fleets.tsx';
import { capitalised } from './format.ts';
import { Header } from './header.tsx';
import { Empty } from './parts.tsx';
import { focusOf, usePlace } from './place.ts';
import { ServerPanel } from './server-panel.tsx';
import { Servers } from './servers.tsx';
import type { Known } from './state.ts';
import { Clusters, Nodes } from './tables.tsx';
import { countTroubles, type Outage, TroubleBar, Troubles } from './troubles.tsx';

function outageOf(link: Link, status?: Status): Outage | undefined {
  if (link === 'lost') {
    const text = 'What you see may be out of date. If "regatta dashboard" has stopped, run it again.';
    return { title: 'Lost the connection to the dashboard.', text };
  }
  if (!status?.outage) return undefined;
  const text = `${capitalised(status.outage).replace(/\.?$/, '.')} What you see may be out of date; trying again.`;
  return { title: 'Cannot follow the installation.', text };
}

function Overview({ known, status, isLive }: { known: Known; status: Status; isLive: boolean }) {
  const focus = focusOf(usePlace().place);
  const panel =
    known.panel?.focus.kind === focus?.kind && known.panel?.focus.key === focus?.key ? known.panel : undefined;
  return (
    <>
      <Fleets fleets={known.fleets} status={status} />
      <div class="middle">
        <Charts samples={known.samples} problem={isLive ? status.metricsProblem : undefined} />
        <Servers servers={known.servers} failuresProblem={isLive ? status.failuresProblem : undefined} />
      </div>
      {focus?.kind === 'server' && <ServerPanel key={focus.key} id={focus.key} panel={panel} isLive={isLive} />}
      {focus?.kind === 'fleet' && <FleetPanel key={focus.key} id={focus.key} panel={panel} known={known} />}
    </>
  );
}

function View({ known, status, isLive }: { known: Known; status: Status; isLive: boolean }) {
  const { view } = usePlace().place;
  if (view === 'trouble') return <Troubles troubles={known.troubles} isExamined={status.isExamined} />;
  if (view === 'nodes') return <Nodes {...known.nodes} />;
  if (view === 'clusters') return <Clusters {...known.clusters} />;
  return <Overview known={known} status={status} isLive={isLive} />;
}

export function App() {
  const { known, link } = useStream(focusOf(usePlace().place));
  const { status, troubles } = known;
  const outage = outageOf(link, status);
  const news = link === 'locked' ? 'Locked' : outage ? 'Disconnected' : countTroubles(troubles);
  useEffect(() => {
    document.title = news ? `${news} · Regatta` : 'Regatta';
  }, [news]);

  if (link === 'locked') {
    return (
      <div class="app">
        <Header tone="leaving" health="Locked" />
        <main class="alone">
          <Empty title="This page needs its link">
            Each run of the dashboard has a token of its own. Open the link that{' '}
            <code>regatta dashboard --no-open</code> prints in this tab, and it will bring you back here.
          </Empty>
        </main>
      </div>
    );
  }

  const [tone, health] = outage
    ? ['failed', 'Disconnected']
    : status?.isLoaded
      ? ['ready', 'Live']
      : ['starting', 'Connecting'];
  return (
    <ChangesProvider rights={known.rights} isLive={!outage}>
      <div class="app">
        <Header known={known} tone={tone} health={health} />
        <TroubleBar troubles={troubles} status={status} outage={outage} />
        {status?.isLoaded ? (
          <main class={outage ? 'columns stale' : 'columns'}>
            <View known={known} status={status} isLive={!outage} />
          </main>
        ) : (
          <main class="alone">
            <Empty title={outage ? 'Nothing to show yet' : 'Loading Fleets and servers…'} />
          </main>
        )}
      </div>
    </ChangesProvider>
  );
}
