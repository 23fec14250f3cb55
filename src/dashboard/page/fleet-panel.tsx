import { useMemo, useState } from 'preact/hooks';
import { type BuildView, type Key, type Listing, toRef } from '../protocol.ts';
import { act } from './api.ts';
import { ActionButton, usePerform } from './changes.tsx';
import { describeRollout, describeServing, FleetCounts } from './fleet-parts.tsx';
import { counted, formatAge } from './format.ts';
import { Events, Part, SidePanel } from './panel.tsx';
import { Dialog, Empty, Icon, Problem } from './parts.tsx';
import { usePlace } from './place.ts';
import type { Known, Panel, Server } from './state.ts';
import { TroubleCard } from './troubles.tsx';

function RollBackDialog({ id, build, onClose }: { id: Key; build: BuildView; onClose(): void }) {
  const perform = usePerform();
  const ref = toRef(id);
  const { revision, images, hasServed } = build;
  const rollBack = () =>
    perform(async () => {
      await act('roll-back', { ...ref, toRevision: revision });
      return `Rolled ${ref.name} back to revision ${revision}.`;
    });
  return (
    <Dialog
      title={`Roll ${ref.name} in ${ref.namespace} back?`}
      confirm="Roll back"
      isDangerous
      onConfirm={rollBack}
      onClose={onClose}
    >
      <p>
        Its idle servers are replaced with revision {revision}, <code>{images.join(', ')}</code>. No match is ended.
      </p>
      {!hasServed && <Problem title="This build is not known to have served.">It may fail too.</Problem>}
    </Dialog>
  );
}

function Builds({ id, items, problem }: Listing<BuildView> & { id: Key }) {
  const [asked, setAsked] = useState<BuildView>();
  return (
    <Part title="Builds">
      <ol class="builds">
        {items.map((build) => (
          <li key={build.revision}>
            <div>
              <p>
                <b>Revision {build.revision}</b> {build.isCurrent && <span class="badge allocated">current</span>}{' '}
                <span class={`badge ${build.hasServed ? 'ready' : 'leaving'}`}>
                  {build.isWayBack ? 'last that served' : build.hasServed ? 'served' : 'has not served'}
                </span>
              </p>
              <code>{build.images.join(', ')}</code>
              <small>
                {[`${formatAge(build.createdMs)} ago`, counted(build.servers, 'server'), build.changeCause]
                  .filter(Boolean)
                  .join(' · ')}
              </small>
            </div>
            {!build.isCurrent && (
              <ActionButton
                action="roll-back"
                on={id}
                label={`Roll back to revision ${build.revision}`}
                onClick={() => setAsked(build)}
              >
                Roll back…
              </ActionButton>
            )}
          </li>
        ))}
      </ol>
      {problem && <small>Builds cannot be read: {problem}</small>}
      {asked && <RollBackDialog id={id} build={asked} onClose={() => setAsked(undefined)} />}
    </Part>
  );
}

function LastFailure({ id, servers }: { id: Key; servers: readonly Server[] }) {
  const { hrefTo } = usePlace();
  const server = useMemo(() => {
    const { namespace, name } = toRef(id);
    return servers.find(
      (each) => each.isGone && each.phase === 'failed' && each.fleet === name && each.namespace === namespace,
    );
  }, [id, servers]);
  if (!server) return null;
  return (
    <a class="last-failure" href={hrefTo({ server: server.key })}>
      <span class="key failed">Last failure, {formatAge(server.sinceMs)} ago</span>
      <Icon name="onward" />
      <span class="reason">{server.cause}</span>
    </a>
  );
}

export function FleetPanel({ id, panel, known }: { id: Key; panel: Panel | undefined; known: Known }) {
  const { go } = usePlace();
  const fleet = known.fleets.find(({ key }) => key === id);
  const troubles = known.troubles.filter(({ about }) => about?.kind === 'fleet' && about.key === id);
  return (
    <SidePanel kind="Fleet" id={id} summary={fleet && describeServing(fleet)} onClose={() => go({ about: undefined })}>
      {!fleet && <Empty title="There is no such Fleet" />}
      {troubles.length > 0 && (
        <ul class="troubles">
          {troubles.map((trouble) => (
            <TroubleCard key={trouble.message} {...trouble} about={undefined} />
          ))}
        </ul>
      )}
      {fleet && (
        <Part title="Size">
          <FleetCounts {...fleet} />
          <p>{fleet.whySize}</p>
          {fleet.autoscaler && <small>FleetAutoscaler {fleet.autoscaler}</small>}
          {fleet.rollout && <p>Rolling out: {describeRollout(fleet.rollout)}</p>}
          <LastFailure id={id} servers={known.servers} />
        </Part>
      )}
      {fleet && panel?.builds && <Builds id={id} {...panel.builds} />}
      {fleet && panel?.events && <Events {...panel.events} />}
    </SidePanel>
  );
}
