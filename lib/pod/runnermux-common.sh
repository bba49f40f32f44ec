# What every script in the pod shares: paths, the log, settings and questions about processes.
# shellcheck shell=dash disable=SC2034

state=/runnermux/state
scripts=$state/scripts
runners=$state/runners
# What holds only for one life of the container.
run=$state/run
gitlab_runner=/entrypoint
nl='
'

log() {
  printf 'runnermux: %s\n' "$*" >&2
}

# Usage: setting FILE KEYWORD   Prints the value of the first such line, up to the first runner.
setting() {
  local keyword value
  while read -r keyword value && [ "$keyword" != runner ]; do
    [ "$keyword" != "$2" ] || { printf '%s\n' "$value" && return; }
  done <"$1"
}

global() {
  setting "$state/settings/$(cat "$state/revision")/runnermux.settings" "$1"
}

# Usage: print_globals CHART-FILE DIRECTORY
# Under the split Flux export the chart keeps its config.toml, which may hold a credential. Our global
# settings are then in a file of their own, whose first line names the keys that they replace.
print_globals() {
  [ -f "$2/runnermux.globals" ] || { cat "$1"; return; }
  sed '/^\[/,$d' "$1" | grep -Ev "^($(sed -n '1s/^# //p' "$2/runnermux.globals")) *="
  cat "$2/runnermux.globals" && sed -n '/^\[/,$p' "$1"
}

# Usage: adopt_settings DIRECTORY   Copies the ConfigMap's settings, and fails if there are none to take.
# A new pod takes what it finds. After that it follows only those made for its own pod template, so
# a pod that is being replaced keeps what it has.
adopt_settings() (
  cd -P "$1/..data" 2>/dev/null || cd "$1" || exit
  [ -f runnermux.settings ] || exit
  new=$(setting runnermux.settings revision) old=$(cat "$state/revision" 2>/dev/null)
  [ -n "$new" ] && [ "$new" != "$old" ] || exit
  [ -z "$old" ] || [ "$(setting runnermux.settings pod-template)" = "$RUNNERMUX_POD_TEMPLATE" ] || exit
  rm -rf "$state/settings/$new" && mkdir -p "$state/settings/$new" &&
    cp runnermux.settings config*.toml "$state/settings/$new" &&
    print_globals config.toml . >"$state/settings/$new/config.toml" &&
    echo "$new" >"$state/revision.new" && mv -f "$state/revision.new" "$state/revision" || exit
  [ -z "$old" ] || rm -rf "$state/settings/$old"
)

# Usage: with_parts SEPARATOR TEXT FUNCTION   Calls the function with the parts of the text as its arguments.
# `read` takes one byte at a time, which is too slow for what grows with the number of runners.
with_parts() {
  local function="$3"
  set -f
  IFS=$1
  # shellcheck disable=SC2086 # split on purpose
  set -- $2
  unset IFS
  set +f
  "$function" "$@"
}

# Usage: search TEXT OPTIONS FILE...   `grep` for a text that may be a token, which must not be an argument.
search() {
  printf '%s\n' "$1" | { shift && grep -sF -f - "$@"; }
}

# Usage: print_variables NAME...   Prints the values of those that are set. Not every image has `printenv`.
print_variables() {
  # shellcheck disable=SC2016 # for bash
  bash -c 'for _name; do [ -z "${!_name+set}" ] || printf "%s\n" "${!_name}"; done' bash "$@"
}

# Prints gitlab-runner's major version, or nothing if it does not say.
major_version() {
  "$gitlab_runner" --version 2>/dev/null | sed -n 's/^Version: *\([0-9][0-9]*\)\..*/\1/p'
}

# Sets $now, in hundredths of a second since the node started. Unlike the date, it never steps back.
clock() {
  read -r now _ </proc/uptime
  now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

# Usage: patiently SECONDS COMMAND...   Waits while the command succeeds, and fails if time runs out.
patiently() {
  local end
  clock
  end=$((now + $1 * 100))
  shift
  while "$@"; do
    clock
    [ "$now" -lt "$end" ] || return 1
    sleep 0.1
  done
}

# Usage: alive PID   `kill -0` would count a zombie.
alive() {
  local stat
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  case ${stat##*) } in Z*) return 1 ;; esac
}

# Usage: recorded_process_lives FILE
recorded_process_lives() {
  local pid
  [ -s "$1" ] && read -r pid <"$1" && alive "$pid"
}

# The entrypoint's last step, after pre-entrypoint-script, is to become the manager.
manager_runs() {
  local pid program
  { read -r pid <"$run/manager" && read -r program <"/proc/$pid/comm"; } 2>/dev/null && alive "$pid" || return 1
  case $program in bash | sh | entrypoint) return 1 ;; esac
}
