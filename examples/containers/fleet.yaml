# Two servers of the image that the Dockerfile builds. This file is the same for one machine and for Kubernetes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: wharf-settings
data:
  greeting: Welcome to the wharf
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: wharf
spec:
  replicas: 2
  template:
    spec:
      ports:
        # The game binds 7777. Players are given a free port of the machine, which is forwarded to it.
        - name: game
          containerPort: 7777
      template:
        spec:
          containers:
            - name: game
              image: localhost/wharf:1
              resources:
                limits:
                  memory: 256Mi
              volumeMounts:
                - name: settings
                  mountPath: /config
          volumes:
            - name: settings
              configMap:
                name: wharf-settings
