#!/bin/sh
# Run by the chart's entrypoint. Prepares the state directory, starts the loop, and returns
# when the manager should start.

state=/runnermux/state
fail() {
  printf 'runnermux: %s\n' "$*" >&2
  exit 1
}
[ -w "$state" ] || fail "$state is not mounted: this pod is older than its ConfigMap and must be replaced"
umask 077

# The kubelet updates the ConfigMap under a running pod. The pod keeps the version that its
# volumes were made for, through container restarts too.
if [ ! -d "$state/scripts" ]; then
  (
    cd "${0%/*}" && { [ ! -d ..data ] || cd -P ..data; } &&
      rm -rf "$state/copy" && mkdir "$state/copy" &&
      set -- register-the-runner check-live check-ready runnermux* &&
      for file in config.template.*.toml; do
        [ ! -f "$file" ] || set -- "$@" config.template.*.toml
        break
      done &&
      cp "$@" "$state/copy" && mv "$state/copy" "$state/scripts"
  ) || fail "cannot copy the scripts to $state"
fi
[ "${0%/*}" = "$state/scripts" ] || exec sh "$state/scripts/register-the-runner"

# shellcheck source=lib/pod/runnermux-common.sh
. "$state/scripts/runnermux-common"

# Of an earlier container, only the record of the runners that it created still holds.
mkdir -p "$runners"
rm -f "$state/entrypoint" "$state/loop" "$state/stopping" "$state/status" "$state/events" \
  "$state/started" "$state/handed-over" "$runners"/*.section "$runners"/*.creating

# The file that the manager will read, by gitlab-runner's own rule. For root, and for a uid
# with another home, that is not always where the chart put its copy.
if [ -n "${CONFIG_FILE:-}" ]; then
  config=$CONFIG_FILE
elif [ "$(id -u)" = 0 ]; then
  config=/etc/gitlab-runner/config.toml
else
  config=${HOME%/}/.gitlab-runner/config.toml
fi
case $config in /*) ;; *) config=$PWD/$config ;; esac
directory=${config%/*}/
{ mkdir -p "$directory" 2>/dev/null && [ -w "$directory" ]; } ||
  fail "the manager reads $config, which cannot be written; mount a volume there, or for" \
    "a uid other than root set HOME=/home/gitlab-runner in the chart's envVars"

if [ ! -f "$state/globals" ]; then
  globals=$config
  [ -f "$globals" ] || globals=${CONFIG_PATH_FOR_INIT:-/home/gitlab-runner/.gitlab-runner}/config.toml
  cp "$globals" "$state/globals" || fail "cannot read the chart's config.toml"
fi
cp -f "$state/globals" "$config" || fail "cannot write $config"

# One system ID for all runners, made before parallel calls can each invent one. It replaces
# the one that chart 0.68.0 gives to every pod of a release.
if [ ! -s "$state/.runner_system_id" ]; then
  read -r uuid </proc/sys/kernel/random/uuid || uuid=$(head -c 32 /dev/urandom | sha256sum)
  printf 'r_%.12s' "$(printf %s "$uuid" | tr -dc 0-9a-f)" >"$state/.runner_system_id"
fi
cp -f "$state/.runner_system_id" "$directory"
ln -sf "$directory.runner_system_id" "$runners/.runner_system_id"

alive "$PPID" || fail "cannot find the entrypoint in /proc"
printf '%s %s %s\n' "$PPID" "$born" "$program" >"$state/entrypoint.new"
mkfifo "$state/events" "$state/started" || fail "cannot make a pipe in $state"

# Exit status 1 ends the entrypoint, which itself ignores the QUIT that stops a pod.
stop() {
  trap '' QUIT INT TERM
  kill "$!" 2>/dev/null
  wait
  rm -f "$state/handed-over"
  # The container ends with us, so the stop hook's work has to be done first.
  slurp "$state/stopping"
  if [ -n "$text" ]; then patiently 600 alive "$text"; else sh "$scripts/runnermux-stop"; fi
  exit 1
}
trap stop QUIT INT TERM
sh "$scripts/runnermux-loop" "$config" </dev/null 4>"$state/started" &
echo "$!" >"$state/loop"
mv "$state/entrypoint.new" "$state/entrypoint"
read -r _ <"$state/started" && echo >"$state/handed-over" && [ ! -f "$state/stopping" ] || stop
