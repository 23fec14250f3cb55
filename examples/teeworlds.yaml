# Debian's teeworlds-server, as it comes. It is Ready once it has opened its port.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: teeworlds
spec:
  replicas: 2
  template:
    metadata:
      annotations:
        regatta.dev/without-sdk: "true"
    spec:
      ports:
        - name: game
          containerPort: 8303
      template:
        spec:
          containers:
            - name: game
              image: teeworlds:0.7.5
              command: [/usr/games/teeworlds-server]
              # sv_register 0 keeps it off the public list of servers.
              args: ["sv_port $(REGATTA_PORT_GAME)", "sv_name $(REGATTA_SERVER_NAME)", "sv_map dm1", "sv_register 0"]
              env:
                - name: HOME
                  value: $(REGATTA_SERVER_DIR)
