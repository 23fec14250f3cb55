FROM docker.io/library/node:26-slim
COPY game.mjs /game.mjs
USER 1000
ENTRYPOINT ["node", "/game.mjs"]
