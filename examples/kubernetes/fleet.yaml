# Two servers of Agones's published example game, which answers each UDP packet. It needs no image of your own.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: simple
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: game
          containerPort: 7654
      template:
        spec:
          containers:
            - name: game
              image: us-docker.pkg.dev/agones-images/examples/simple-game-server:0.43
