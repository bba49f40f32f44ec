#!/bin/sh
# Readiness: the manager runs, and GitLab has accepted enough runners. Prints the state of each.

# shellcheck source=lib/pod/runnermux-common.sh
. /runnermux/state/scripts/runnermux-common

if ! cat "$run/status" 2>/dev/null; then
  echo "registration has not begun"
  exit 1
fi
if ! manager_runs; then
  echo "the manager has not started"
  exit 1
fi
if [ -d "$run/broker" ] && [ ! -f "$run/broker/joined" ]; then
  echo "the broker has not joined the other pods"
  cat "$run/broker/report" 2>/dev/null
  exit 1
fi
[ -f "$run/was-ready" ]
