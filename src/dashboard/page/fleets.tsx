import { useMemo } from 'preact/hooks';
import { type FleetView, type Status, toRef } from '../protocol.ts';
import { describeRollout, describeServing, FleetActions, FleetCounts } from './fleet-parts.tsx';
import { formatCount } from './format.ts';
import { Command, Empty, SearchField } from './parts.tsx';
import { placeOf, usePlace } from './place.ts';
import { wordsOf } from './search.ts';
import { useSteady } from './steady.ts';
import { TONES } from './troubles.tsx';

const urgencyOf = ({ alarm }: FleetView) => (alarm ? (alarm.level === 'problem' ? 2 : 1) : 0);

function newsOf({ alarm, rollout, whySize }: FleetView): readonly [tone: string, title: string, text: string] {
  if (alarm) return [TONES[alarm.level], alarm.title, alarm.text];
  return rollout ? ['teal', 'Rolling out', describeRollout(rollout)] : ['', '', whySize];
}

/** Its height never changes, so its news moves no other card. */
function FleetCard({ fleet, isGone }: { fleet: FleetView; isGone: boolean }) {
  const { place, hrefTo } = usePlace();
  const { namespace, name } = toRef(fleet.key);
  const [tone, title, text] = newsOf(fleet);
  return (
    <article
      class={place.fleet === fleet.key ? 'card fleet-card chosen' : 'card fleet-card'}
      aria-label={`Fleet ${name}`}
      inert={isGone}
    >
      <header>
        <h3 title={name}>
          <a href={hrefTo(placeOf({ kind: 'fleet', key: fleet.key }))}>{name}</a>
        </h3>
        <span>{describeServing(fleet)}</span>
      </header>
      <FleetCounts {...fleet} />
      <p class={`news ${tone}`}>
        {title && <strong>{title}</strong>} {text}
      </p>
      <footer>
        <small title={`Namespace ${namespace}`}>{namespace}</small>
        <FleetActions fleet={fleet} />
      </footer>
    </article>
  );
}

function NoFleets({ status: { scope, exampleCommand } }: { status: Status }) {
  const namespace = usePlace().place.namespace ?? scope;
  // It comes from the address, and is about to go into a shell.
  const isName = /^[a-z0-9-]*$/.test(namespace ?? '');
  return (
    <Empty title={namespace ? 'No Fleets in this namespace' : 'No Fleets yet'}>
      {exampleCommand && isName ? (
        <>
          To run the example game as processes: <Command text={`${exampleCommand} -n ${namespace ?? 'default'}`} />
        </>
      ) : (
        <>
          To see how to apply one: <Command text="regatta help apply" />
        </>
      )}
    </Empty>
  );
}

export function Fleets({ fleets, status }: { fleets: readonly FleetView[]; status: Status }) {
  const { place, amend } = usePlace();
  const { namespace, find } = place;
  const here = useMemo(
    () => fleets.filter(({ key }) => !namespace || toRef(key).namespace === namespace),
    [fleets, namespace],
  );
  const found = useMemo(
    () =>
      here
        .filter(({ key }) => wordsOf(find).every((word) => key.includes(word)))
        .sort((a, b) => urgencyOf(b) - urgencyOf(a)),
    [here, find],
  );
  const { items, departed, holding } = useSteady(found, `${namespace} ${find}`);
  return (
    <section class="fleets" aria-label="Fleets">
      <header class="heading">
        <h2>Fleets</h2>
        <small>{formatCount(found.length)}</small>
        <SearchField
          label="Search Fleets"
          placeholder="Find a Fleet…"
          value={find}
          onInput={(find) => amend({ find })}
        />
      </header>
      <div class="fleet-list" {...holding}>
        {items.map((fleet) => (
          <FleetCard key={fleet.key} fleet={fleet} isGone={departed.has(fleet.key)} />
        ))}
        {items.length === 0 && (
          <div class="card">{here.length > 0 ? <Empty title="No Fleet matches" /> : <NoFleets status={status} />}</div>
        )}
      </div>
    </section>
  );
}
