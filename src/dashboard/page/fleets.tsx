import { useState } from 'preact/hooks';
import type { FleetView, Phase } from '../protocol.ts';
import { act } from './api.ts';
import { capitalised, formatAge, formatCount } from './format.ts';
import type { Perform } from './notices.tsx';
import type { Server } from './overview.ts';
import { Bar, Dialog, Empty, Icon, Problem } from './parts.tsx';

const ALWAYS_COUNTED: readonly Phase[] = ['allocated', 'ready', 'starting'];
const IN_BAR: readonly Phase[] = ['allocated', 'reserved', 'ready', 'starting', 'failed'];

interface Shared {
  readonly chosen: string | undefined;
  readonly failures: ReadonlyMap<string, readonly Server[]>;
  readonly canAct: boolean;
  readonly perform: Perform;
  onChoose(fleet: string | undefined): void;
  onOpen(server: string): void;
}

function Rollout({ updated, total, oldInUse }: NonNullable<FleetView['rollout']>) {
  return (
    <div class="rollout">
      <p>
        <strong>Rolling out</strong>
        <span>
          {formatCount(updated)} of {formatCount(total)} updated
        </span>
      </p>
      <progress aria-label="Servers on the new build" value={updated} max={total} />
      {oldInUse > 0 && <small>Waiting for {formatCount(oldInUse)} in use on an old build.</small>}
    </div>
  );
}

function LastFailure({ fleet, failures, onOpen }: Pick<Shared, 'failures' | 'onOpen'> & { fleet: FleetView }) {
  const server = failures.get(fleet.name)?.[0];
  if (!server) return null;
  const isTold = fleet.conditions.some(({ message }) => message.includes(server.failure));
  return (
    <button type="button" class="last-failure" title={`Open ${server.name}`} onClick={() => onOpen(server.name)}>
      <span class="key failed">Last failure, {formatAge(server.sinceMs)} ago</span>
      <Icon name="onward" />
      {!isTold && <span class="reason">{server.failure}</span>}
    </button>
  );
}

function ScaleDialog({ fleet, perform, onClose }: { fleet: FleetView; perform: Perform; onClose(): void }) {
  // An autoscaler must not retype the field under the user's fingers.
  const [initial] = useState(fleet.wanted);
  const scale = (form: FormData) =>
    perform(async () => {
      const replicas = Number(form.get('replicas'));
      await act('scale', { fleet: fleet.name, replicas });
      return `Scaled ${fleet.name} to ${formatCount(replicas)}.`;
    });
  return (
    <Dialog title={`Scale ${fleet.name}`} confirm="Scale" onConfirm={scale} onClose={onClose}>
      <label class="field">
        Replicas
        <input name="replicas" type="number" required min={0} max={2 ** 31 - 1} defaultValue={String(initial)} />
      </label>
      <p>The number includes Allocated servers. Scaling down ends no match.</p>
      {fleet.autoscaler && (
        <Problem title="This may be undone.">The FleetAutoscaler {fleet.autoscaler} also scales this Fleet.</Problem>
      )}
    </Dialog>
  );
}

function FleetCard({ fleet, chosen, failures, canAct, perform, onChoose, onOpen }: Shared & { fleet: FleetView }) {
  const { name, wanted, counts, autoscaler, rollout, conditions } = fleet;
  const [isScaling, setScaling] = useState(false);
  const total = IN_BAR.reduce((sum, phase) => sum + counts[phase], 0);
  const allocate = () =>
    perform(async () => {
      const server = await act('allocate', { fleet: name });
      onOpen(server.name);
      return `Allocated ${server.name} at ${server.where}.`;
    });
  return (
    <article class={name === chosen ? 'card fleet-card chosen' : 'card fleet-card'} aria-label={`Fleet ${name}`}>
      <header>
        <h3>
          <button
            type="button"
            title="List only this Fleet's servers"
            aria-pressed={name === chosen}
            onClick={() => onChoose(name === chosen ? undefined : name)}
          >
            {name}
          </button>
        </h3>
        <span>
          {formatCount(total)} of {formatCount(wanted)}
        </span>
      </header>
      <Bar parts={IN_BAR.map((phase) => [phase, counts[phase]])} total={Math.max(total, wanted)} />
      <dl class="counts">
        {IN_BAR.filter((phase) => counts[phase] > 0 || ALWAYS_COUNTED.includes(phase)).map((phase) => (
          <div key={phase}>
            <dt class={`key ${phase}`}>{capitalised(phase)}</dt>
            <dd class={counts[phase] ? undefined : 'none'}>{formatCount(counts[phase])}</dd>
          </div>
        ))}
      </dl>
      {rollout && <Rollout {...rollout} />}
      {conditions.map(({ type, message }) => (
        <Problem key={type} title={type}>
          {message}
          {type === 'BuildFailing' && rollout && (
            <>
              {' '}
              To go back: <code>regatta rollout undo {name}</code>
            </>
          )}
        </Problem>
      ))}
      <LastFailure fleet={fleet} failures={failures} onOpen={onOpen} />
      <footer>
        <button
          type="button"
          class="button"
          aria-label={`Allocate from ${name}`}
          disabled={!canAct}
          // The second click of a double click would take a second server.
          onClick={({ detail }) => detail < 2 && allocate()}
        >
          Allocate
        </button>
        <button
          type="button"
          class="button"
          aria-label={`Scale ${name}`}
          disabled={!canAct}
          onClick={() => setScaling(true)}
        >
          Scale…
        </button>
        {autoscaler && <small title={`By the FleetAutoscaler ${autoscaler}`}>Autoscaled</small>}
      </footer>
      {isScaling && <ScaleDialog fleet={fleet} perform={perform} onClose={() => setScaling(false)} />}
    </article>
  );
}

export const Fleets = ({ fleets, ...shared }: Shared & { fleets: readonly FleetView[] }) => (
  <section class="fleets" aria-label="Fleets">
    <header class="heading">
      <h2>Fleets</h2>
      <small>{formatCount(fleets.length)}</small>
    </header>
    {fleets.map((fleet) => (
      <FleetCard key={fleet.name} fleet={fleet} {...shared} />
    ))}
    {fleets.length === 0 && (
      <div class="card">
        <Empty title="No Fleets in this namespace">
          Create one with <code>regatta apply -f fleet.yaml</code>, or look in another namespace with <code>-n</code>.
        </Empty>
      </div>
    )}
  </section>
);
