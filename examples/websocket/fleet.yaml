apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: web
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: game
          containerPort: 7654
          protocol: TCP
      template:
        spec:
          containers:
            - name: game
              image: example.com/web-game:1
              command: [node, examples/websocket/game.mjs]
              args: ["$(REGATTA_PORT_GAME)"]
