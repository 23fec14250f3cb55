# Takes one Ready server of the Fleet in fleet.yaml, and labels it with its match. The reply has the address and port.
apiVersion: allocation.agones.dev/v1
kind: GameServerAllocation
spec:
  selectors:
    - matchLabels:
        agones.dev/fleet: echo
  metadata:
    labels:
      map: reef
