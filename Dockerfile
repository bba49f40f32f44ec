# The default target is runnermux's own image, which `spec.budget` needs. The target `argocd` is the
# sidecar of Argo CD's repo server. docs/installing.md has the commands.

# `prebuilt` takes the static binary `runnermux` from the context, and compiles nothing.
ARG BINARY=compiled
ARG ARGOCD_IMAGE=quay.io/argoproj/argocd:v3.4.3

FROM rust:1.95-bookworm AS compiled
# The name under which you will push the default target. With it, `spec.budget.image` is optional.
ARG RUNNERMUX_IMAGE
WORKDIR /src
COPY . .
RUN .ci/release /dist && cp /dist/runnermux-*[0-9] /runnermux

FROM scratch AS prebuilt
COPY --chmod=755 runnermux /runnermux

FROM ${BINARY} AS binary

# Argo CD's own image supplies Helm, so that charts render as they do in its own Helm step.
FROM ${ARGOCD_IMAGE} AS argocd
COPY --from=binary /runnermux /usr/local/bin/runnermux
USER 999

FROM scratch
COPY --from=binary /runnermux /usr/local/bin/runnermux
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/runnermux"]
