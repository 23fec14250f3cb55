// Small valid manifests, as users write them.

const aServerSpec = (spec = {}) => ({
  ports: [{ name: 'default', containerPort: 7654 }],
  template: { spec: { containers: [{ name: 'game', image: 'localhost/game:1' }] } },
  ...spec,
});

export const aGameServer = ({ spec = {}, status = undefined, ...metadata } = {}) => ({
  apiVersion: 'agones.dev/v1',
  kind: 'GameServer',
  metadata: { namespace: 'default', ...(metadata.name ? {} : { generateName: 'game-' }), ...metadata },
  spec: aServerSpec(spec),
  ...(status && { status }),
});

export const aFleet = ({ name = 'harbor', namespace = 'default', build = 'one', server = {}, ...spec } = {}) => ({
  apiVersion: 'agones.dev/v1',
  kind: 'Fleet',
  metadata: { name, namespace },
  spec: { replicas: 0, template: { metadata: { labels: { build } }, spec: aServerSpec(server) }, ...spec },
});
