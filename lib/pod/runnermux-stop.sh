#!/bin/sh
# Run when the manager has finished its last job. Deletes the runners that this pod created, and takes
# the pod off the others' lists of managers. Any sooner, and a cancelled job would lose its after_script.
# shellcheck shell=dash

# shellcheck source=lib/pod/runnermux-common.sh
. "${0%/*}/runnermux-common"
# shellcheck source=lib/pod/runnermux-toml.sh
. "$scripts/runnermux-toml"
# shellcheck source=lib/pod/runnermux-publish.sh
. "$scripts/runnermux-publish"
export LC_ALL=C
umask 077

some_process_lives() {
  local pid
  for pid; do alive "$pid" && return; done
  return 1
}

# Usage: unregister SECONDS FILE...   Shares the files out among a few calls.
unregister() {
  local seconds="$1" file calls='' count=0 parallel
  parallel=$(global parallel)
  shift
  rm -f "$state"/batch.*
  for file; do ! read_key "$file" token || echo "$file" >>"$state/batch.$(((count += 1) % parallel))"; done
  for file in "$state"/batch.*; do
    [ -f "$file" ] || continue
    # shellcheck disable=SC2046 # a list of paths
    cat $(cat "$file") >"$file.toml"
    # Beside these files lies the pod's own system ID, so no other pod's record is touched.
    "$gitlab_runner" unregister --all-runners --config "$file.toml" >/dev/null 2>&1 &
    calls="$calls $!"
  done
  # shellcheck disable=SC2086 # a list of process ids
  patiently "$seconds" some_process_lives $calls || kill -KILL $calls 2>/dev/null
}

delete_own_runners() {
  local file
  # The manager may have rotated their tokens since the loop last looked.
  set -- "$runners"/*/owned
  [ ! -f "$1" ] || read_edits drop
  unregister "$(global timeout)" "$@" "$state"/retired/*
  # What could not be deleted is left in the files.
  for file in "$state"/batch.*.toml; do
    read_key "$file" name || continue
    log "GitLab may still list runners that this pod registered, such as \"$value\""
    return
  done
  for file; do [ ! -f "$file" ] || rm -f "$file" "${file%/*}/section" "${file%/*}/previous"; done
  rm -f "$state"/retired/*
}

# With glrt-, `unregister` only takes this pod off the runner's list of managers.
# With any other token, and with any token before 16.0, it deletes the runner.
leave_supplied_runners() {
  local file
  [ "$(major_version)" -ge 16 ] 2>/dev/null || return 0
  set --
  for file in "$runners"/*/section; do
    read_key "$file" token
    case $value in glrt-*) set -- "$@" "$file" ;; esac
  done
  unregister 10 "$@"
}

echo >"$run/stopping"
patiently 10 recorded_process_lives "$run/loop"
[ -f "$run/loop" ] && [ "$(global unregister)" = yes ] || exit 0
config=$(cat "$run/config-path")
unset CI_SERVER_TOKEN
delete_own_runners
leave_supplied_runners
