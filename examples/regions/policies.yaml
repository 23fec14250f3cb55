# For the region "eu": its own servers first, and those of "us" when it has none.
apiVersion: multicluster.agones.dev/v1
kind: GameServerAllocationPolicy
metadata:
  name: eu
spec:
  priority: 1
  weight: 100
  connectionInfo:
    clusterName: eu
    namespace: default
---
apiVersion: multicluster.agones.dev/v1
kind: GameServerAllocationPolicy
metadata:
  name: us
spec:
  priority: 2
  weight: 100
  connectionInfo:
    clusterName: us
    namespace: default
    allocationEndpoints: [us.example.com:8443]
    # Holds tls.crt, tls.key and ca.crt: the files client.crt, client.key and ca.crt of "us".
    secretName: us-client
