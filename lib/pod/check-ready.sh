#!/bin/sh
# Readiness: the manager runs and serves enough runners. Prints the state of each.

# shellcheck source=lib/pod/runnermux-common.sh
. /runnermux/state/scripts/runnermux-common

if ! entrypoint_lives || [ ! -f "$state/status" ]; then
  echo "registration has not begun"
  exit 1
fi
global min-ready
{
  read -r serving total
  echo "$serving of $total runners serve; $value needed"
  cat
} <"$state/status"

if ! manager_runs; then
  echo "the manager has not started"
  exit 1
fi
[ "$serving" -ge "$value" ]
