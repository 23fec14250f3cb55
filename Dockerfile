# The bundles are plain JavaScript, so they are built once, on the builder's own architecture.
FROM --platform=$BUILDPLATFORM node:26-slim AS bundles
WORKDIR /regatta
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN node scripts/build.mjs

FROM node:26-slim AS layout
WORKDIR /regatta
COPY LICENSE scripts/image.mjs ./
COPY --from=bundles /regatta/dist dist
RUN node image.mjs /rootfs

# Node.js, its libraries and the bundles: no shell and no package manager.
FROM scratch
COPY --from=layout /rootfs /
USER 1000:1000
ENTRYPOINT ["/usr/local/bin/node"]
