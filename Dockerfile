# One image for the controller, the daemon and the runner: holdfast, OpenTofu, Terragrunt, git and ssh.
FROM node:24-bookworm-slim AS base

FROM base AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM base AS engines
ARG TARGETARCH
ARG TOFU_VERSION=1.11.5
ARG TERRAGRUNT_VERSION=1.0.6
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl unzip
WORKDIR /engines
RUN curl --fail --silent --show-error --location --remote-name-all \
      "https://github.com/opentofu/opentofu/releases/download/v${TOFU_VERSION}/tofu_${TOFU_VERSION}_{SHA256SUMS,linux_${TARGETARCH}.zip}" \
    && sha256sum --check --ignore-missing "tofu_${TOFU_VERSION}_SHA256SUMS" \
    && unzip "tofu_${TOFU_VERSION}_linux_${TARGETARCH}.zip" tofu
RUN curl --fail --silent --show-error --location --remote-name-all \
      "https://github.com/gruntwork-io/terragrunt/releases/download/v${TERRAGRUNT_VERSION}/{SHA256SUMS,terragrunt_linux_${TARGETARCH}}" \
    && sha256sum --check --ignore-missing SHA256SUMS \
    && install --mode=755 "terragrunt_linux_${TARGETARCH}" terragrunt

FROM base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 runner \
    && useradd --uid 65532 --gid 65532 --create-home --no-log-init runner \
    && ln -s /opt/holdfast/dist/holdfast.js /usr/local/bin/holdfast
COPY --from=engines /engines/tofu /engines/terragrunt /usr/local/bin/
COPY --from=build /src/package.json /opt/holdfast/
COPY --from=build /src/node_modules /opt/holdfast/node_modules
COPY --from=build /src/dist /opt/holdfast/dist
USER 65532:65532
WORKDIR /home/runner
# Engines are detached, so something has to reap them and their providers.
ENTRYPOINT ["tini", "--", "holdfast"]
CMD ["--help"]
