# What every script in the pod shares: paths, the log, and questions about processes.
# Functions answer in variables, because a command substitution costs a fork.
# shellcheck shell=sh disable=SC2034

state=/runnermux/state
scripts=$state/scripts
runners=$state/runners
gitlab_runner=/entrypoint
nl='
'
LC_ALL=C
umask 077

log() {
  printf 'runnermux: %s\n' "$*" >&2
}

# Sets $text to a file's content, without the newlines at its end.
slurp() {
  text=
  [ -f "$1" ] && [ -r "$1" ] || return 1
  while IFS= read -r slurped || [ -n "$slurped" ]; do text=$text$slurped$nl; done <"$1"
  while [ "${text%"$nl"}" != "$text" ]; do text=${text%"$nl"}; done
}

# Sets $value to a setting from before the first runner.
global() {
  while read -r keyword value && [ "$keyword" != runner ]; do
    [ "$keyword" != "$1" ] || return 0
  done <"$scripts/runnermux.settings"
  value=
}

# Sets $now, in hundredths of a second. Unlike the date, it never steps back.
clock() {
  read -r now _ </proc/uptime
  now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

# Whether a process runs; sets its $program and its start time $born. `kill -0` would count
# a zombie, and without an init process nobody collects those.
alive() {
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  program=${stat#*(}
  program=${program%)*}
  # shellcheck disable=SC2086 # split into fields
  set -- ${stat##*) }
  born=${20}
  [ "$1" != Z ]
}

# Whether the entrypoint that started us still runs. The state directory outlives a container
# and process ids repeat, so the start time is compared too.
entrypoint_lives() {
  { read -r main_pid main_born main_program <"$state/entrypoint"; } 2>/dev/null &&
    alive "$main_pid" && [ "$born" = "$main_born" ]
}

# The entrypoint's last step, after pre-entrypoint-script, is to become the manager.
manager_runs() {
  entrypoint_lives && [ "$program" != "$main_program" ]
}

loop_runs() {
  { read -r loop_pid <"$state/loop"; } 2>/dev/null && alive "$loop_pid"
}

# Usage: patiently SECONDS COMMAND...   Waits for as long as the command succeeds.
patiently() {
  clock
  patience=$((now + $1 * 100))
  shift
  while "$@"; do
    clock
    [ "$now" -lt "$patience" ] || return 1
    sleep 0.1 2>/dev/null || sleep 1
  done
}
