# Debian's openarena-server, as it comes. Its query protocol says that it is ready and healthy, and who is playing.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: openarena
spec:
  replicas: 2
  template:
    metadata:
      annotations:
        regatta.dev/query: openarena
        regatta.dev/no-show: 2m
        regatta.dev/idle: 5m
    spec:
      ports:
        - name: game
          containerPort: 27960
      template:
        spec:
          containers:
            - name: game
              image: openarena:0.8.8
              command: [/usr/games/openarena-server]
              # "dedicated 1" keeps it off the public list of servers, and net_enabled 1 is IPv4.
              args: [+set, dedicated, "1", +set, net_enabled, "1", +set, net_port, $(REGATTA_PORT_GAME), +map, oa_dm1]
              env:
                - name: HOME
                  value: $(REGATTA_SERVER_DIR)
