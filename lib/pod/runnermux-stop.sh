#!/bin/sh
# The stop hook. Ends the loop and deletes the runners that this pod created. The kubelet's
# QUIT follows, and the manager drains its jobs.

# shellcheck source=lib/pod/runnermux-common.sh
. /runnermux/state/scripts/runnermux-common
# shellcheck source=lib/pod/runnermux-toml.sh
. "$scripts/runnermux-toml"

between_loop_and_manager() {
  [ -f "$state/handed-over" ] && entrypoint_lives && ! manager_runs
}

in_image_entrypoint() {
  entrypoint_lives && [ "$program" = "${gitlab_runner##*/}" ]
}

calls_run() {
  for pid in $calls; do alive "$pid" && return; done
  return 1
}

# Usage: unregister SECONDS FILE...   Shares the files out among a few calls.
unregister() {
  seconds=$1 calls='' count=0
  shift
  global parallel
  rm -f "$state"/leaving.*
  for file; do
    read_runner "$file" || continue
    slurp "$file"
    printf '%s\n' "$text" >>"$state/leaving.$((count % value))"
    count=$((count + 1))
  done
  [ "$count" != 0 ] || return 0
  # Beside these files lies the pod's own system ID, so no other pod's record is touched.
  for file in "$state"/leaving.*; do
    "$gitlab_runner" unregister --all-runners --config "$file" >/dev/null 2>&1 &
    calls="$calls $!"
  done
  # shellcheck disable=SC2086 # a list of process ids
  patiently "$seconds" calls_run || kill -KILL $calls 2>/dev/null
  wait 2>/dev/null
}

delete_own_runners() {
  global timeout
  unregister "$value" "$runners"/*.owned "$runners"/*.retired
  # What could not be deleted is left in the files.
  for file in "$state"/leaving.*; do
    read_runner "$file" || continue
    # Nobody sees a hook's own output.
    log "GitLab may still list runners that this pod registered, such as $its_name" 2>>"/proc/$main_pid/fd/2"
    return
  done
  rm -f "$runners"/*.owned "$runners"/*.retired
}

# With glrt-, `unregister` only takes this pod off the runner's list of managers.
# With any other token, and with any token before 16.0, it deletes the runner.
leave_supplied_runners() {
  version=$("$gitlab_runner" --version 2>/dev/null)
  version=${version#*Version:}
  version=${version%%.*}
  [ "${version##*[!0-9]}" -ge 16 ] 2>/dev/null || return 0
  set --
  for file in "$runners"/*.section; do
    read_runner "$file" || continue
    case $its_token in '"glrt-'*) set -- "$@" "$file" ;; esac
  done
  unregister 3 "$@"
}

echo "$$" >"$state/stopping"
if entrypoint_lives && loop_runs; then
  kill "$loop_pid"
  patiently 10 loop_runs
fi

global unregister
if [ "$value" = yes ]; then
  unset CI_SERVER_TOKEN
  delete_own_runners
  if manager_runs; then leave_supplied_runners; fi
fi

# Bash ignores QUIT, so one that came before the manager runs would be lost.
patiently 60 between_loop_and_manager
patiently 5 in_image_entrypoint || true
