import { IconButton } from './parts.tsx';
import { usePlace } from './place.ts';
import type { Known } from './state.ts';

const VIEWS = [
  [undefined, 'Overview'],
  ['trouble', 'Trouble'],
  ['nodes', 'Nodes'],
  ['clusters', 'Clusters'],
] as const;

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
}

function Navigation({ status, rights }: Known) {
  const { place, hrefTo, go } = usePlace();
  const namespaces = new Set([...rights.map(([namespace]) => namespace), place.namespace ?? '']);
  namespaces.delete('');
  return (
    <>
      <select
        aria-label="Namespace"
        value={place.namespace ?? ''}
        onChange={({ currentTarget }) =>
          go({ namespace: currentTarget.value, fleet: undefined, about: undefined, server: undefined })
        }
      >
        <option value="">{status?.scope ?? 'All namespaces'}</option>
        {!status?.scope && [...namespaces].map((namespace) => <option key={namespace}>{namespace}</option>)}
      </select>
      <nav aria-label="Views">
        {VIEWS.map(([view, label]) => (
          <a key={label} href={hrefTo({ view })} aria-current={place.view === view ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      <small class="installation" title="Installation">
        {status?.url}
      </small>
    </>
  );
}

export const Header = ({ known, tone, health }: { known?: Known; tone: string; health: string }) => (
  <header class="top">
    <img src="/icon.svg" alt="" width="24" height="24" />
    <h1>Regatta</h1>
    {known && <Navigation {...known} />}
    <span class={`badge ${tone}`}>{health}</span>
    <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
  </header>
);
