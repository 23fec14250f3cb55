# Keeps two servers of the Fleet in fleet.yaml free, however many matches are being played.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: echo
  annotations:
    # Stops the free servers when nobody has asked for one in this long. The next request starts them again.
    regatta.dev/scale-to-zero-after: 10m
spec:
  fleetName: echo
  policy:
    type: Buffer
    buffer:
      bufferSize: 2
      maxReplicas: 20
