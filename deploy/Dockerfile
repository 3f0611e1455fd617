# From the repository's root: docker build --file deploy/Dockerfile --tag REPOSITORY:TAG .

ARG BUILD_IMAGE=docker.io/library/node:24-trixie
ARG NODE_IMAGE=docker.io/library/node:24-trixie-slim
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim

# The bundles are the same for every platform, so they are built on the builder's own.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS bundles
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.base.json ./
COPY tools/build tools/build
COPY deploy/chart deploy/chart
COPY libs libs
COPY apps apps
RUN node tools/build/bundle.mjs $(ls apps) all

# kubectl is here for its kustomize, which runs post-renderers.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS programs
ARG TARGETARCH
ARG HELM_URL=https://get.helm.sh
ARG HELM_VERSION=4.3.2
ARG HELM_SHA256_AMD64=d1c0278d46beab79582d7e50f5b3dc206944ba8e577cde618513fd07daa53983
ARG HELM_SHA256_ARM64=df31cb61680ef728f82c770e5280dd565617bee6b039d37e85c677288be4bbb0
ARG KUBECTL_URL=https://dl.k8s.io
ARG KUBECTL_VERSION=1.34.3
ARG KUBECTL_SHA256_AMD64=ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212
ARG KUBECTL_SHA256_ARM64=46913a7aa0327f6cc2e1cc2775d53c4a2af5e52f7fd8dacbfbfd098e757f19e9
WORKDIR /programs
RUN set -eu; \
    case "$TARGETARCH" in \
      amd64) helm=$HELM_SHA256_AMD64 kubectl=$KUBECTL_SHA256_AMD64 ;; \
      arm64) helm=$HELM_SHA256_ARM64 kubectl=$KUBECTL_SHA256_ARM64 ;; \
      *) echo "There are checksums for amd64 and arm64, not for '$TARGETARCH'." >&2; exit 1 ;; \
    esac; \
    curl -fsSL --retry 3 -o helm.tar.gz "$HELM_URL/helm-v$HELM_VERSION-linux-$TARGETARCH.tar.gz"; \
    curl -fsSL --retry 3 -o kubectl "$KUBECTL_URL/release/v$KUBECTL_VERSION/bin/linux/$TARGETARCH/kubectl"; \
    printf '%s  %s\n' "$helm" helm.tar.gz "$kubectl" kubectl | sha256sum --strict -c -; \
    tar -xzf helm.tar.gz --no-same-owner --strip-components 1 "linux-$TARGETARCH/helm"; \
    chmod 755 helm kubectl

FROM $NODE_IMAGE AS node

# Node alone, without npm and its headers. Debian's base has the sh with which helm dies with its parent.
FROM $BASE_IMAGE
LABEL org.opencontainers.image.title=belay org.opencontainers.image.licenses=Apache-2.0
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libatomic1 libstdc++6 tini \
    && rm -rf /var/lib/apt/lists/* \
    && echo 'belay:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd \
    && echo 'belay:x:65532:' >> /etc/group
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=programs /programs/helm /programs/kubectl /usr/local/bin/
COPY --from=bundles /src/dist/apps /opt/belay
COPY LICENSE /opt/belay/
ENV HOME=/tmp
USER 65532:65532
# The build fails here, and not a Pod later, if one of these cannot run.
RUN node /opt/belay/cli/launch.mjs --version && helm version && kubectl version --client
# tini reaps what a killed helm leaves, which Node as the first process would not.
ENTRYPOINT ["tini", "--", "node", "/opt/belay/cli/launch.mjs"]
CMD ["--help"]
