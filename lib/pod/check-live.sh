#!/bin/sh
# Liveness: do the processes live? It never asks GitLab, since a restart cures neither an
# outage nor a revoked token, and would cost every runner its jobs.

# A pod that we did not start, such as a stock pod whose ConfigMap was just replaced, has no
# loop. Its manager lives, or there would be no container to probe.
[ -f /runnermux/state/entrypoint ] || exit 0
# shellcheck source=lib/pod/runnermux-common.sh
. /runnermux/state/scripts/runnermux-common
entrypoint_lives || exit 0

if ! loop_runs && [ ! -f "$state/stopping" ]; then
  echo "the registration loop has died"
  exit 1
fi
