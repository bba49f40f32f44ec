#!/bin/sh
# Prints helmrelease.yaml with runnermux's patches merged in. Commit the output, not this file's input.
set -eu
cd "$(dirname "$0")"

# One step at a time, because a pipe would hide a failure of its first command.
values=$(yq .spec.values helmrelease.yaml)
manifests=$(printf '%s\n' "$values" | helm template runner ../chart --namespace ci --values -)
patches=$(printf '%s\n' "$manifests" | runnermux export --format flux --manifests - -f ../three-runners/runnermux.yaml)
printf '%s\n' "$patches" | yq eval-all 'select(fileIndex == 0) *+ select(fileIndex == 1)' helmrelease.yaml -
