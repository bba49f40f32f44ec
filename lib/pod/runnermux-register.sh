#!/bin/sh
# Usage: runnermux-register RUNNER SLOTS
# The worker of one runner. Calls `gitlab-runner register` with RUNNER/attempt as the template until it
# succeeds, and leaves the section in RUNNER/registered. It gives up on TERM.
# SLOTS and SLOTS.retries are pipes with a line in them for each call that may start.
# shellcheck shell=dash

ended='' call='' creating='' slot=''
trap 'ended=yes' TERM
runner=$1 slots=$2
# shellcheck source=lib/pod/runnermux-common.sh
. "${0%/*}/runnermux-common"
# shellcheck source=lib/pod/runnermux-toml.sh
. "$scripts/runnermux-toml"
# shellcheck source=lib/pod/runnermux-cause.sh
. "$scripts/runnermux-cause"

# Usage: orders KEYWORD   Prints the rest of each such line of the runner's settings.
orders() {
  local line
  while IFS= read -r line; do
    case $line in "# runnermux: $1 "*) printf '%s\n' "${line#"# runnermux: $1 "}" ;; esac
  done <"$runner/attempt"
}

# Usage: export_text NAME ESCAPED   An empty text unsets the variable.
export_text() {
  local text
  text=$(printf '%b.' "$2")
  if [ "$text" = . ]; then unset "$1"; else export "$1=${text%.}"; fi
}

# Usage: export_each KEYWORD   A `server` setting beats the pod's variable, and the others yield to it.
export_each() {
  local name text
  orders "$1" >"$runner/variables"
  while read -r name text; do
    [ "$1" = server ] || [ -z "$(print_variables "$name")" ] || continue
    if [ "$1" = secret ]; then export "$name=$(cat "$text")"; else export_text "$name" "$text"; fi
  done <"$runner/variables"
}

# Retries pass a second gate, so that they never take every slot.
take_slot() {
  [ "$failures" = 0 ] || read -r _ <&6 || return
  slot=waiting
  read -r _ <&5 && slot=taken && [ -z "$ended" ]
}

free_slot() {
  [ "$slot" != taken ] || echo >&5
  [ -z "$slot" ] || [ "$failures" = 0 ] || echo >&6
  slot=
}

# Only GitLab's answer holds a new runner's token, so hanging up on that call could leave a duplicate.
call_goes_on() {
  alive "$call" && { [ -z "$ended" ] || [ -n "$creating" ]; }
}

# A few such calls may go on for longer, without their slots.
wait_longer() {
  local place=0
  while [ $((place += 1)) -le "$(global parallel)" ]; do
    mkdir "$run/late.$place" 2>/dev/null || continue
    free_slot
    patiently $((timeout * 3)) call_goes_on
    rmdir "$run/late.$place"
    return
  done
}

# Writes the section to RUNNER/result/runner.1, or sets $trouble and fails.
register() {
  local status
  true >"$runner/result.toml"
  # Standard output is dropped because a usage error prints the help there, tokens included.
  # A call is too short to need Go's garbage collector, which would take a quarter of its CPU time.
  GOGC=off GOMEMLIMIT=48MiB LOG_LEVEL=info "$gitlab_runner" register --non-interactive \
    --config "$runner/result.toml" --template-config "$runner/attempt" >/dev/null 2>"$runner/log" &
  call=$!
  patiently "$timeout" call_goes_on || [ -z "$creating" ] || wait_longer
  if alive "$call" && kill -KILL "$call" 2>/dev/null; then
    wait "$call" 2>/dev/null
    # It may have been ended after it saved the runner.
    read_key "$runner/result.toml" token && trouble='' || trouble='unreachable GitLab unreachable: no answer in time'
  else
    wait "$call"
    status=$?
    trouble=$(register_cause "$runner/log" "$status" "$(cat "$runner/origin")")
  fi
  [ -z "$trouble" ] || return 1
  split_config "$runner/result.toml" "$runner/result" && read_key "$runner/result/runner.1" token && return
  trouble="failed failed: register saved no runner; see $runner/log"
  return 1
}

# Usage: verify TOKEN
verify() {
  # Server settings are fatal with glrt-. Without leave-runner, an interrupted call deletes
  # a runner whose token lacks that prefix.
  unset REGISTRATION_TOKEN RUNNER_TAG_LIST REGISTER_LOCKED REGISTER_RUN_UNTAGGED \
    REGISTER_ACCESS_LEVEL REGISTER_PAUSED REGISTER_MAXIMUM_TIMEOUT REGISTER_MAINTENANCE_NOTE
  export CI_SERVER_TOKEN="$1" REGISTER_LEAVE_RUNNER=true RUNNER_NAME="$name"
  # 15.10 takes such a token only from here.
  case $1 in glrt-*) export REGISTRATION_TOKEN="$1" ;; esac
  register
}

use_supplied_token() {
  verify "$token" || return
  read_key "$runner/result/runner.1" token_expires_at
  case $value in '' | 0001-*) ;; *) echo "$value" >"$runner/expiry" ;; esac
  # A manager that knows the expiry rotates the token, and the Secret's copy dies.
  grep -v '^  token_expires_at = ' "$runner/result/runner.1" >"$runner/registered"
}

# After a restart or a change of settings, go on with the same runner in GitLab.
use_own_runner() {
  read_key "$runner/owned" token
  if verify "$value"; then
    with_credentials "$runner/result/runner.1" "$runner/owned" >"$runner/registered"
  elif [ "${trouble%% *}" = rejected ]; then
    rm -f "$runner/owned"
    trouble='failed was deleted: GitLab no longer knows the runner that this pod created'
    return 1
  else
    return 1
  fi
}

create_runner() {
  local description
  # Here a call that fails late must take back the runner that it made.
  unset CI_SERVER_TOKEN REGISTER_LEAVE_RUNNER
  export REGISTRATION_TOKEN="$token" RUNNER_NAME="$name"
  export_each server
  description=$(orders description)
  [ -z "$description" ] || export_text RUNNER_NAME "$description"
  creating=yes
  register || return
  [ ! -f "$runner/owned" ] || mv "$runner/owned" "$(mktemp "$state/retired/XXXXXX")"
  {
    printf '[[runners]]\n  name = %s\n' "$(toml_string "$name" \$)"
    grep -v -e '^\[\[runners\]\]$' -e '^  name = ' "$runner/result/runner.1"
  } >"$runner/registered"
  cp "$runner/registered" "$runner/owned"
  printf '%s\n' "$issuer" >"$runner/issuer"
}

try() {
  creating=''
  if [ "$(orders kind)" = supplied ]; then
    use_supplied_token
  elif [ -f "$runner/owned" ] && [ "$(cat "$runner/issuer" 2>/dev/null)" = "$issuer" ]; then
    use_own_runner
  else
    create_runner
  fi
}

# Doubles the wait up to a minute, or up to five for what waiting seldom cures. Pods do not retry in step.
pause_after_failure() {
  local longest=300 pause
  [ "${trouble%% *}" != unreachable ] || longest=60
  clock
  pause=$((4 << (failures < 7 ? failures : 7)))
  pause=$((pause < longest ? pause : longest))
  pause=$((pause - now % (pause / 2 + 1)))
  printf '%s\n' "$trouble" "in $pause s, then at least every $longest s" >"$runner/trouble"
  echo >"$run/news"
  sleep "$pause" &
  [ -n "$ended" ] || wait "$!"
  kill "$!" 2>/dev/null
}

exec 5<>"$slots" 6<>"$slots.retries"
timeout=$(global timeout) token=$(orders given-token) failures=0
# GitLab takes tags and the like only when it makes a runner, so a change of them makes a new one.
issuer=$(orders given-token && orders server && orders description && grep -m 1 '^  url = ' "$runner/attempt")
ln -sf "$state/.runner_system_id" "$runner/"
# shellcheck disable=SC2046 # a list of names
unset $(orders unset)
export_each default
export_each secret
[ -z "$(orders name)" ] || export_text RUNNER_NAME "$(orders name)"
name=${RUNNER_NAME:-$(cat /proc/sys/kernel/hostname)}

while [ -z "$ended" ] && take_slot && ! try && [ -z "$ended" ]; do
  free_slot
  pause_after_failure
  failures=$((failures + 1))
done
free_slot
