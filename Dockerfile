# test/deploy/image.test.ts replays this file in a folder, so commands name files by relative paths.
ARG NODE_IMAGE=node:24-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY . .
# No dependency needs its install script: the native ones, such as isolated-vm and koffi, come with their binaries.
RUN npm ci --ignore-scripts --no-audit --no-fund
RUN npm pack && tar -xzf fnq-*.tgz
# Installing the tarball would pick the day's versions. These are the lock file's, and only those that the bundle needs.
RUN rm -rf node_modules \
  && npm ci --omit=dev --workspaces=false --ignore-scripts --no-audit --no-fund \
  && mv node_modules package/

FROM ${NODE_IMAGE}
# tini reaps the orphans of runners and sandboxes. The rest is for the local sandbox, which is off by default.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends tini bubblewrap python3 python3-pip ca-certificates \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/fnq
COPY --from=build /src/package .
ENV NODE_ENV=production HOST=0.0.0.0 PORT=8080 METRICS_PORT=9464
# By number, as Kubernetes cannot otherwise tell that it is not root.
USER 1000:1000
EXPOSE 8080 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.METRICS_PORT}/readyz`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "node", "--", "dist/lib/fnq.cjs"]
CMD ["api"]
