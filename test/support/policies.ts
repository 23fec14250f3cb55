// What joins one installation to another.

const base64 = (text) => Buffer.from(text).toString('base64');

/** Local unless it is given `allocationEndpoints`. `home` is where the policy itself lives. */
export const aPolicy = (name, { home = 'default', labels = {}, priority = 1, weight = 100, ...connection } = {}) => ({
  apiVersion: 'multicluster.agones.dev/v1',
  kind: 'GameServerAllocationPolicy',
  metadata: { name, namespace: home, labels },
  spec: { priority, weight, connectionInfo: { clusterName: name, namespace: home, ...connection } },
});

export const aClientSecret = (name, { cert, key, ca = '' }, namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  data: { 'tls.crt': base64(cert), 'tls.key': base64(key), ...(ca && { 'ca.crt': base64(ca) }) },
});
