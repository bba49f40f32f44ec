# Whose turn it is. Each GitLab has two queues of runner numbers, `fresh` for new values and
# `again` for retries, so that one which is down cannot fill the line ahead of the others.
# shellcheck shell=sh disable=SC2034,SC2154

# The GitLabs, each between spaces, with the one served last at the end.
gitlabs=' '
# The entries of all queues, the slots in use, and how many of those by retries.
queued=0 busy=0 retries=0

# Usage: enqueue QUEUE   For the runner that was last recalled.
enqueue() {
  place=$1 queued=$((queued + 1))
  eval "$1_$gitlab=\"\$$1_$gitlab\$i \""
  case $gitlabs in *" $gitlab "*) ;; *) gitlabs="$gitlabs$gitlab " ;; esac
}

# Usage: note_gitlab 0|1   Whether the GitLab of the runner that was last recalled is down.
note_gitlab() {
  eval "down_$gitlab=$1"
}

# Sets $chosen to the GitLab with the fewest calls under way, which keeps its share of the
# slots while another's calls hang. Among equals, one that answers goes first, and then they
# take turns. Retries never take every slot, so that a repaired runner need not wait.
choose_gitlab() {
  chosen=
  for each in $gitlabs; do
    eval "fresh=\$fresh_$each again=\$again_$each rank=\$((calls_$each * 2 + down_$each))"
    [ -n "$fresh$again" ] || continue
    [ -n "$fresh" ] || [ "$retries" = 0 ] || [ "$retries" -lt $((parallel - 1)) ] || continue
    [ -n "$chosen" ] && [ "$rank" -ge "$best" ] || chosen=$each best=$rank
  done
  [ -n "$chosen" ] && gitlabs="${gitlabs%% "$chosen" *} ${gitlabs#* "$chosen" }$chosen "
}

# Recalls the runner whose turn it is, and gives it a slot. Fails if there is no slot or no runner.
take_slot() {
  while [ "$queued" != 0 ] && [ "$busy" -lt "$parallel" ] && choose_gitlab; do
    eval "fresh=\$fresh_$chosen again=\$again_$chosen"
    if [ -n "$fresh" ]; then queue=fresh waiting=$fresh; else queue=again waiting=$again; fi
    i=${waiting%% *} queued=$((queued - 1))
    eval "${queue}_$chosen=\${waiting#* }"
    recall
    # A runner that got new values while queued for a retry is in both queues.
    [ "$place" = "$queue" ] || continue
    slot=$queue
    count_slot 1
    return 0
  done
  return 1
}

# For the runner that was last recalled.
free_slot() {
  count_slot -1
  slot=
}

count_slot() {
  busy=$((busy + $1))
  eval "calls_$gitlab=\$((calls_$gitlab + $1))"
  [ "$slot" != again ] || retries=$((retries + $1))
}
