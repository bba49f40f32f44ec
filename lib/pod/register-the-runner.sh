#!/bin/sh
# Run by the chart's entrypoint. Starts the loop over the runners' templates, and returns when the
# manager should start.

fail() {
  printf 'runnermux: %s\n' "$*" >&2
  exit 1
}

scripts=/runnermux/state/scripts
[ -d "$scripts" ] || fail "this pod is older than its ConfigMap and must be replaced"
[ "${0%/*}" = "$scripts" ] || exec sh "$scripts/register-the-runner"
# shellcheck source=lib/pod/runnermux-common.sh
. "$scripts/runnermux-common"
# shellcheck source=lib/pod/runnermux-broker.sh
. "$scripts/runnermux-broker"
leave_broker
umask 077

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
echo "$config" >"$run/config-path"

# The entrypoint has copied the global settings, and may have filled in the session server's address.
copy=${CONFIG_PATH_FOR_INIT:-/home/gitlab-runner/.gitlab-runner}/config.toml
[ -f "$copy" ] || copy=$config
print_globals "$copy" "$(cat "$run/configmap")" >"$run/chart-globals" || fail "cannot read the chart's config.toml"

# One system ID for all runners, made before parallel calls can each invent one. It replaces
# the one that chart 0.68.0 gives to every pod of a release.
if [ ! -s "$state/.runner_system_id" ]; then
  read -r uuid </proc/sys/kernel/random/uuid || uuid=$(head -c 32 /dev/urandom | sha256sum)
  printf 'r_%.12s' "$(printf %s "$uuid" | tr -dc 0-9a-f)" >"$state/.runner_system_id"
fi
cp -f "$state/.runner_system_id" "$directory"

echo "$PPID" >"$run/manager"
mkfifo "$run/go-ahead" || fail "cannot make a pipe in $run"
sh "$scripts/runnermux-loop" </dev/null 4>"$run/go-ahead" &
echo "$!" >"$run/loop"
read -r _ <"$run/go-ahead"
