# Says how each runner is doing: in the log, for check-ready, and for `runnermux wait` and `doctor`.
# Part of the loop. `src/cluster/report.rs` reads the report.
# shellcheck shell=dash disable=SC2034,SC2154

# Usage: falls_back RUNNER   Whether its previous token serves beside a new one that GitLab has refused.
falls_back() {
  local value new
  [ -s "$1/fallback" ] && read_key "$1/section" token && new=$value &&
    read_key "$1/previous" token && [ "$value" != "$new" ]
}

# Usage: act_on_verdict RUNNER VERDICT
act_on_verdict() {
  local verdict
  if [ "$2" = rejected ] && [ -f "$1/owned" ] && [ ! -s "$1/to-register" ] && [ ! -s "$1/trouble" ]; then
    # Someone may have deleted the runner that the pod created.
    ask_for_worker "$1"
  fi
  [ -s "$1/previous" ] && [ ! -s "$1/unchecked" ] || return 0
  find_verdict "$1" "$1/previous"
  if [ "$2" = ready ] || [ "$verdict" = rejected ]; then
    [ ! -s "$1/fallback" ] || unpublished=yes
    rm -f "$1/previous" "$1/fallback"
  elif [ "$2" = rejected ] && [ ! -s "$1/fallback" ]; then
    echo yes >"$1/fallback"
    unpublished=yes
  fi
}

# Usage: describe RUNNER   Sets its $state_text, whether it $serves, and its $outcome: ready, pending or failed.
describe() {
  local verdict='' section trouble='' detail=''
  if [ -s "$1/published" ]; then
    section_in_use "$1"
    find_verdict "$1" "$section"
    act_on_verdict "$1" "$verdict"
  fi
  outcome=failed serves='' next_try=''
  case $verdict in
    ready)
      [ ! -s "$1/note" ] || read -r detail <"$1/note"
      state_text=ready${detail:+: $detail} outcome=ready serves=yes
      ;;
    '') state_text=registering outcome=pending ;;
    rejected) read -r detail <"$1/origin" && state_text="rejected: GitLab refuses the token in $detail" ;;
    unusable) state_text="bad template: the manager cannot use its url, certificate or executor" ;;
    silent) state_text='GitLab unreachable: no answer in time' ;;
    -1) state_text="GitLab unreachable: no connection; the manager's log says why" ;;
    *) state_text="GitLab unreachable: it answers $verdict" ;;
  esac
  if [ -s "$1/trouble" ]; then
    { read -r state_text && read -r next_try; } <"$1/trouble"
    outcome=failed
  elif [ -s "$1/to-register" ]; then
    state_text=registering outcome=pending
  elif [ -s "$1/section" ] && [ ! -s "$1/published" ]; then
    state_text='registered; joins when the manager runs'
  fi
  if [ -z "$serves" ] && [ -z "$unpublished" ] && falls_back "$1"; then
    find_verdict "$1" "$1/previous"
    [ "$verdict" != ready ] || serves=yes
  fi
  [ -z "$serves" ] || [ "$outcome" = ready ] || state_text="serves with its earlier values; $state_text"
}

write_status() {
  local slug runner keyword name said changed serving=0 total=0 state_text serves outcome next_try
  restate=
  for slug in $slugs; do
    runner=$runners/$slug total=$((total + 1)) said=''
    describe "$runner"
    [ -z "$serves" ] || serving=$((serving + 1))
    # The name is still escaped, so that it cannot forge a line.
    read -r keyword name <"$runner/settings"
    [ "$keyword" = name ] || name=$slug
    printf '%s: %s\n' "$name" "$state_text"
    read -r changed <"$runner/changed"
    if [ "$changed" = "$revision" ]; then changed=changed; else changed=same; fi
    printf 'runner %s %s %s %s\n' "$slug" "$changed" "$outcome" "$state_text" >&3

    [ ! -s "$runner/said" ] || read -r said <"$runner/said"
    if [ "$outcome" != pending ] && [ "$state_text" != "$said" ]; then
      log "runner \"$name\": $state_text${next_try:+; next try $next_try}"
      printf '%s\n' "$state_text" >"$runner/said"
    elif [ "$outcome" = pending ] && [ -s "$runner/to-register" ] && [ "${said%%:*}" = ready ]; then
      true >"$runner/said"
    fi
  done >"$run/states" 3>"$run/report.new"

  {
    echo "revision ${in_force:-none}"
    [ -z "$holding" ] || echo "holding $holding"
    [ -z "$globals_trouble" ] || echo "globals $globals_trouble"
  } >>"$run/report.new"
  {
    echo "$serving of $total runners serve; $min_ready needed"
    [ -z "$holding" ] || echo "no job starts until no more than $holding run"
    [ -z "$globals_trouble" ] || echo "the global settings stay as they were: $globals_trouble"
    cat "$run/states"
  } >"$run/status.new"
  # A pod that was ready once stays so. Another pod would meet the same outage or the same revoked token.
  [ "$serving" -lt "$min_ready" ] || echo >"$run/was-ready"
  mv -f "$run/status.new" "$run/status"
  mv -f "$run/report.new" "$run/report"
}
