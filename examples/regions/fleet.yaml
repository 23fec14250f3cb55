apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: duel
spec:
  replicas: 2
  template:
    metadata:
      annotations:
        # The game lists here those who have connected.
        regatta.dev/players: list:players
        # The Secret that says where to post the end of each match.
        regatta.dev/notify: matchmaker
    spec:
      ports:
        - name: game
          containerPort: 7654
      lists:
        # The matchmaker lists here those to whom it has given a place.
        seats: { capacity: 3 }
        players: { capacity: 3 }
      template:
        spec:
          containers:
            - name: game
              image: example.com/duel:1
              command: [node, examples/regions/game.mjs]
              args: ["$(REGATTA_PORT_GAME)"]
