ARG NODE_VERSION=26.15.1

# The bundles are plain JavaScript, so they are built once, on the builder's own architecture.
FROM --platform=$BUILDPLATFORM node:${NODE_VERSION}-slim AS bundles
WORKDIR /regatta
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN node scripts/build.mjs

FROM node:${NODE_VERSION}-slim AS layout
WORKDIR /regatta
COPY LICENSE package.json ./
COPY scripts scripts
COPY --from=bundles /regatta/dist dist
RUN node scripts/image.mjs /rootfs --notices

# Node.js, its libraries and the bundles: no shell and no package manager.
FROM scratch
COPY --from=layout /rootfs /
USER 1000:1000
ENTRYPOINT ["/usr/local/bin/node"]
