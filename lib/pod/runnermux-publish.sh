# The loop's dealings with the live config.toml.
# shellcheck shell=sh disable=SC2030,SC2031,SC2154

# Usage: publish "SLUG..." "SLUG..."
# Adds the sections of the first runners, takes out the old sections of the second, and
# leaves the rest of the file as it is.
publish() (
  sections='' names=$nl tokens=$nl
  for each in $1; do sections="$sections $runners/$each.section"; done
  for each in $2; do
    read_runner "$runners/$each.section" && names=$names$its_name$nl
    slurp "$runners/$each.former" && tokens=$tokens$text$nl
  done
  {
    if [ -z "$2" ]; then cat "$config"; else each_section keep_unless_replaced <"$config"; fi || exit
    # The file may not end in a newline.
    [ -z "$(tail -c 1 "$config")" ] || echo
    # shellcheck disable=SC2086 # a list of paths
    cat $sections
  } >"$config.new" || exit
  sha256sum <"$config.new" >"$state/published"

  signal=
  [ -z "$started" ] || [ "$config.new" -nt "$config" ] || signal=yes
  mv -f "$config.new" "$config" || exit
  [ -z "$signal" ] || kill -HUP "$main_pid"
)

# Whether someone else has changed the file since we published it.
overwritten() {
  slurp "$state/published" && [ -n "$text" ] && [ "$(sha256sum <"$config")" != "$text" ]
}

# The manager reloads only for a strictly later time, and some shells compare whole seconds,
# so a file may have to wait a tick. If that does not help, the clock was set back, and
# `publish` signals the manager instead.
too_soon() {
  echo >"$state/now"
  if [ "$state/now" -nt "$config" ]; then put_off=0; else put_off=$((${put_off:-0} + 1)); fi
  [ "$put_off" != 0 ] && [ "$put_off" -le 3 ]
}

# A section is known by its name, since the manager drops comments when it saves. One that
# pre-entrypoint-script has renamed is known by its token.
keep_unless_replaced() {
  if [ -n "$its_token" ]; then
    case $names in *"$nl$its_name$nl"*) return ;; esac
    case $tokens in *"$nl$its_token$nl"*) is_our_name "$its_name" || return 0 ;; esac
  fi
  printf %s "$head$tables"
}

is_our_name() (
  for file in "$runners"/*.section; do
    read_runner "$file" && [ "$its_name" = "$1" ] && exit
  done
  exit 1
)

# The manager rotates the expiring tokens of the runners that this pod created. Keeps our
# record up to date, so that they can still be deleted, or taken over after a restart.
follow_rotation() (
  touch -r "$config" "$state/followed"
  any=
  for file in "$runners"/*.owned; do
    read_runner "$file" && expires && any=yes && eval "owners_$its_id=\"\$owners_$its_id \$file\""
  done
  [ -z "$any" ] || each_section note_rotation <"$config"
)

expires() {
  case $its_id in '' | *[!0-9]*) return 1 ;; esac
  case $its_expiry in '' | 0001-*) return 1 ;; esac
}

note_rotation() {
  expires || return 0
  eval "files=\$owners_$its_id"
  for file in $files; do
    if (name=$its_name && read_runner "$file" && [ "$its_name" = "$name" ]); then
      printf %s "$head" >"$file"
    fi
  done
}
