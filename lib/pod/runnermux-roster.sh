# What the loop knows about each runner, kept in variables named after its number.
# shellcheck shell=sh disable=SC2034,SC2154

# Runs a command for every runner, with $i as its number.
each_runner() {
  i=0
  while [ "$i" -lt "$total" ]; do
    i=$((i + 1))
    "$@"
  done
}

# Sets, for runner $i:
#   $place   fresh or again (queued), trying, stale (trying with old values), waiting or idle
#   $gitlab  the number of its GitLab
#   $slot    while its try holds a slot, the queue that it came from
#   $due     when it stops waiting
#   $tries   failures in a row
#   $cause   why the last try failed, or "ready"
#   $detail  the rest of its line in the status
#   $serves  not empty once it has a section in config.toml
recall() {
  eval "slug=\$slug_$i label=\$label_$i gitlab=\$gitlab_$i place=\$place_$i slot=\$slot_$i" \
    "due=\$due_$i tries=\$tries_$i cause=\$cause_$i detail=\$detail_$i serves=\$serves_$i"
}

remember() {
  eval "place_$i=\$place slot_$i=\$slot due_$i=\$due tries_$i=\$tries" \
    "cause_$i=\$cause detail_$i=\$detail serves_$i=\$serves"
}

read_roster() {
  total=0 watched='' slug=''
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in
      'runner '*)
        enrol
        slug=${line#* } label=${line#* } gitlab=0 settings='' files=''
        continue
        ;;
      # Still escaped, so that a name cannot forge a line of the log.
      'name '*) label=${line#* } ;;
      # Only digits, since it becomes part of the names of variables.
      'gitlab '*[0-9]) gitlab=${line##*[!0-9]} ;;
      'token '* | 'registration-token '* | 'secret '* | 'secret-default '* | 'job-secret '* | 'file '*)
        files="$files ${line##* }"
        ;;
      chart-token) files="$files /secrets/runner-token /secrets/runner-registration-token" ;;
    esac
    settings=$settings$line$nl
  done <"$scripts/runnermux.settings"
  enrol
}

enrol() {
  [ -n "$slug" ] || return 0
  total=$((total + 1)) watched=$watched$files
  i=$total place=idle slot='' due=0 tries=0 cause=registering detail='' serves=''
  eval "slug_$i=\$slug label_$i=\$label gitlab_$i=\$gitlab settings_$i=\$settings files_$i=\$files sums_$i=unread"
  remember
}

# The kubelet points a volume's ..data link at a new directory for each change, and `cd`
# can tell that without a fork.
volumes_swapped() {
  last_targets=${targets:-} targets=''
  for volume in /runnermux/secrets /secrets; do
    cd -P "$volume/..data" 2>/dev/null && targets=$targets$PWD && { cd "$OLDPWD" || cd /; }
  done
  [ "$targets" != "$last_targets" ]
}

# Calls a function for each runner whose files have changed. One process reads them all.
each_changed() {
  # shellcheck disable=SC2086 # a list of paths
  scan=$(sha256sum /dev/null $watched 2>/dev/null)
  [ "$scan" != "${last_scan-unread}" ] || return 0
  last_scan=$scan
  printf '%s\n' "$scan" >"$state/sums"
  {
    read -r _
    read -r sum path
    each_runner compare_sums "$1"
  } <"$state/sums"
}

# The sums come in the order of the files, without those that are missing.
compare_sums() {
  eval "files=\$files_$i before=\$sums_$i"
  sums=
  for file in $files; do
    sums=$sums,
    [ "$file" = "$path" ] || continue
    sums=$sums$sum
    read -r sum path
  done
  [ "$sums" != "$before" ] || return 0
  eval "sums_$i=\$sums"
  "$1"
}

# Sets $summary to the state of the runner that was last recalled.
summarise() {
  summary=$cause${detail:+: $detail}
  if [ "$cause" = ready ] && [ -z "$serves" ]; then
    summary='registered; joins when the manager runs'
  elif [ "$cause" != ready ] && [ -n "$serves" ]; then
    summary="serves with its earlier values; $summary"
  fi
}

print_status() {
  recall
  summarise
  printf '%s: %s\n' "$label" "$summary"
}

write_status() {
  { echo "$serving $total" && each_runner print_status; } >"$state/status.new" &&
    mv -f "$state/status.new" "$state/status"
}
