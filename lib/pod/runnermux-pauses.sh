# Keeps paused runners out of config.toml. Part of the loop. `src/pod/pauses.rs` names the keys.
# A paused runner keeps its section, so it is back at once, and its file `paused` says why it is out.
# shellcheck shell=dash disable=SC2034,SC2154

pauses=/runnermux/pauses

# Usage: find_pause RUNNER   Sets $why, to nothing if it is not paused.
find_pause() {
  local file keyword value tenant=''
  why=''
  case " $declared_pauses " in *" ${1##*/} "*) why='paused: the files say so' && return ;; esac
  for file in "$pauses"/tenant.*; do
    [ ! -f "$file" ] || while read -r keyword value; do [ "$keyword" != tenant ] || tenant=$value; done <"$1/settings"
    break
  done
  for file in "$pauses/runner.${1##*/}" "$pauses/tenant.$tenant" "$pauses/all"; do
    [ ! -f "$file" ] || { read -r value <"$file"; why="paused: $value" && return; }
  done
}

read_pauses() {
  local slug runner why before
  for slug in $slugs; do
    runner=$runners/$slug before=''
    find_pause "$runner"
    [ ! -s "$runner/paused" ] || read -r before <"$runner/paused"
    [ "$why" != "$before" ] || continue
    if [ -n "$why" ]; then printf '%s\n' "$why" >"$runner/paused"; else true >"$runner/paused"; fi
    config_is_stale=true status_is_stale=true
  done
}

# Usage: holds_back RUNNER   For `publish`. Fails unless it is paused.
holds_back() {
  [ -s "$1/paused" ] || return
  [ ! -s "$1/published" ] || { true >"$1/published" && outgoing="$outgoing $1"; }
}
