# One server of the game in game.mjs. With no Fleet, nothing replaces it when it ends.
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: solo
spec:
  ports:
    - name: game
      containerPort: 7654
  # From 10 s after its start, the game must ping the SDK every 5 s. After 3 misses in a row it is Unhealthy.
  health:
    initialDelaySeconds: 10
    periodSeconds: 5
    failureThreshold: 3
  template:
    spec:
      containers:
        - name: game
          image: example.com/echo-game:1
          command: [node, examples/game.mjs]
          args: ["$(REGATTA_PORT_GAME)"]
