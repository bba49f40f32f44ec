# The sidecar of Argo CD's repo server: runnermux, Helm and CA certificates.
# Argo CD's own image supplies Helm, so that charts render as they do in its own Helm step.
ARG ARGOCD_IMAGE=quay.io/argoproj/argocd:v3.4.3

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN .ci/release /dist && cp /dist/runnermux-*[0-9] /runnermux

FROM ${ARGOCD_IMAGE}
COPY --from=build /runnermux /usr/local/bin/runnermux
USER 999
