#!/bin/sh
# Usage: runnermux-loop CONFIG
# Decides which runner is tried when, for as long as the manager runs. It sleeps on one pipe,
# where a clock ticks every second and each try reports. A line on descriptor 4 lets the
# manager start.

# An init process sends the manager's signals to its whole group.
trap '' QUIT INT HUP PIPE
config=$1
# shellcheck source=lib/pod/runnermux-common.sh
. "${0%/*}/runnermux-common"
# shellcheck source=lib/pod/runnermux-toml.sh
. "$scripts/runnermux-toml"
# shellcheck source=lib/pod/runnermux-roster.sh
. "$scripts/runnermux-roster"
# shellcheck source=lib/pod/runnermux-queue.sh
. "$scripts/runnermux-queue"
# shellcheck source=lib/pod/runnermux-publish.sh
. "$scripts/runnermux-publish"

# Runner numbers, each followed by a space. The manager may not have loaded the recent ones yet.
unpublished='' recent=''
# The tries under way, as NUMBER:PID:DEADLINE. A late one has given up its slot.
trying='' late=0
serving=0 tried=0 next_due=0 ticks=0 started='' dirty=yes stopping='' stuck=''

changed() {
  recall
  tries=0
  # New values may be the cure, so they do not wait as if their GitLab were still down.
  note_gitlab 0
  case $place in
    trying | stale) place=stale ;;
    fresh) ;;
    *) enqueue fresh ;;
  esac
  remember
}

wake() {
  recall
  [ "$place" = waiting ] || return 0
  if [ "$due" -le "$now" ]; then
    enqueue again
    remember
  elif [ "$next_due" = 0 ] || [ "$due" -lt "$next_due" ]; then
    next_due=$due
  fi
}

start_tries() {
  while take_slot; do
    eval "settings=\$settings_$i"
    sh "$scripts/runnermux-try" "$slug" "$settings" 4>&- &
    trying="$trying $i:$!:$((now + timeout * 100))" place=trying
    remember
  done
}

recall_try() {
  i=${1%%:*} pid=${1#*:} deadline=${1##*:}
  pid=${pid%:*}
  recall
}

watch_tries() {
  all=$trying trying=''
  for try in $all; do
    recall_try "$try"
    if ! alive "$pid"; then
      # If it did report, that line is ahead of this one.
      echo "done|$pid|failed|the try was killed" >&3
    elif [ ! -s "$runners/$slug.creating" ]; then
      [ "$now" -lt "$deadline" ] && [ "$place" != stale ] || kill "$pid"
    elif [ "$now" -ge "$deadline" ]; then
      # GitLab may have made the runner, and only its answer holds the token. Hanging up
      # would leave a duplicate, so a few such calls get longer, without holding a slot.
      if [ -n "$slot" ] && [ "$late" -lt "$parallel" ]; then
        try=$i:$pid:$((now + timeout * 300)) late=$((late + 1))
        free_slot
        note_gitlab 1
        remember
      else
        kill "$pid"
      fi
    fi
    trying="$trying $try"
  done 2>/dev/null
}

# Usage: finished PID CAUSE DETAIL
finished() {
  all=$trying trying='' found=''
  for try in $all; do
    case ${try#*:} in "$1":*) found=$try ;; *) trying="$trying $try" ;; esac
  done
  [ -n "$found" ] || return 0
  wait "$1" 2>/dev/null
  recall_try "$found"
  if [ -n "$slot" ]; then free_slot; else late=$((late - 1)); fi
  case $2 in
    ready | rejected) note_gitlab 0 ;;
    # A stale try was cut short by us.
    'GitLab unreachable') [ "$place" = stale ] || note_gitlab 1 ;;
  esac
  before=$cause dirty=yes

  if [ "$2" = ready ]; then
    case " $unpublished" in *" $i "*) ;; *) unpublished="$unpublished$i " ;; esac
    cause=ready detail=$3 tries=0
  elif [ "$place" != stale ] && [ -z "$stopping" ]; then
    failed "$2" "$3"
  fi
  [ "$before" != registering ] || [ "$cause" = registering ] || tried=$((tried + 1))
  case $place in
    stale) enqueue fresh ;;
    trying) place=idle ;;
  esac
  remember
}

# Doubles the wait up to a minute, or up to five for what waiting seldom cures.
failed() {
  case $1 in
    'no token' | 'no secret') next='when it appears' ;;
    *)
      case $1 in 'GitLab unreachable') longest=60 ;; *) longest=300 ;; esac
      pause=$((4 << (tries < 7 ? tries : 7)))
      pause=$((pause < longest ? pause : longest))
      random=$(((random * 75 + 74) % 65537))
      pause=$((pause - random % (pause / 2 + 1)))
      place=waiting due=$((now + pause * 100)) next="in $pause s, then at least every $longest s"
      [ "$next_due" != 0 ] && [ "$next_due" -le "$due" ] || next_due=$due
      ;;
  esac
  cause=$1 detail=$2
  if [ "$tries" = 0 ] || [ "$cause" != "$before" ]; then
    summarise
    log "runner \"$label\": $summary; next try $next"
  fi
  tries=$((tries + 1))
}

publish_ready() {
  [ -n "$unpublished" ] || return 0
  added='' replaced=''
  # shellcheck disable=SC2086 # a list of numbers
  unpublished=$(printf '%s\n' $unpublished | sort -n | tr '\n' ' ')
  for i in $unpublished; do
    recall
    added="$added $slug" replaced=$replaced${serves:+ $slug}
  done
  if ! publish "$added" "$replaced" 2>/dev/null; then
    [ -n "$stuck" ] || log "cannot write $config; trying every second"
    stuck=yes
    return
  fi
  for i in $unpublished; do
    recall
    [ "$cause" != ready ] || log "runner \"$label\": ready${serves:+ with new values}${detail:+: $detail}"
    [ -n "$serves" ] || serving=$((serving + 1)) serves=yes
    remember
  done
  [ -z "$started" ] || recent=$recent$unpublished recent_until=$((now + 1000))
  unpublished='' stuck='' put_off=0 dirty=yes
}

# Before 18.1, a manager that rotates a token saves the file from its memory, over any section
# that it has not loaded yet.
guard_recent() {
  if overwritten; then
    follow_rotation
    for i in $recent; do changed; done
    recent=
  elif [ "$now" -ge "$recent_until" ]; then
    recent=
  fi
}

start_manager() {
  publish_ready
  write_status
  log "starting the manager with $serving of $total runners"
  echo >&4
  exec 4>&-
  started=yes
}

tick() {
  ticks=$((ticks + 1))
  [ -z "$started" ] || entrypoint_lives || stopping=yes
  if volumes_swapped || [ $((ticks % 8)) = 0 ]; then each_changed changed; fi
  watch_tries
  if [ "$next_due" != 0 ] && [ "$next_due" -le "$now" ]; then
    next_due=0
    each_runner wake
  fi
  # Until the manager runs, the file belongs to pre-entrypoint-script.
  if [ -n "$started" ] && manager_runs; then
    [ ! "$config" -nt "$state/followed" ] || follow_rotation
    [ -z "$recent" ] || guard_recent
    [ -z "$unpublished" ] || too_soon || publish_ready
  fi
  [ -z "$dirty" ] || { write_status && dirty=; }
}

next_event() {
  IFS='|' read -r event pid result reason <&3
  clock
  [ "$event" != 'done' ] || finished "$pid" "$result" "$reason"
}

# A call that is creating a runner gets a moment to finish, so that the stop hook can delete it.
end_tries() {
  give_up=$((now + 300))
  while [ -n "$trying" ]; do
    for try in $trying; do
      recall_try "$try"
      if ! alive "$pid"; then
        finished "$pid" failed ''
      elif [ ! -s "$runners/$slug.creating" ] || [ "$now" -ge "$give_up" ]; then
        kill "$pid" 2>/dev/null
      fi
    done
    sleep 0.1 2>/dev/null || sleep 1
    clock
  done
}

exec 3<>"$state/events"
trap 'stopping=yes; echo stop >&3' TERM
(
  trap 'kill -KILL "$!"; wait; exit' TERM
  while alive "$$"; do
    sleep 1 &
    wait "$!"
    echo tick >&3
  done
) 4>&- 2>/dev/null &
ticker=$!

clock
global parallel && parallel=$value
global timeout && timeout=$value
global startup-wait && start_by=$((now + value * 100 - 50))
# Seeded by the pod's own ID, so that pods do not retry in step.
read -r random <"$state/.runner_system_id"
random=$((0x${random#r_????????}))
touch -t 200001010000 "$state/followed"
read_roster
each_changed changed

while [ -z "$stopping" ] && [ ! -f "$state/stopping" ]; do
  start_tries
  if [ -z "$started" ] && { [ "$now" -ge "$start_by" ] || [ "$tried" = "$total" ]; }; then start_manager; fi
  next_event
  [ "$event" != tick ] || tick
done

stopping=yes
end_tries
follow_rotation
kill "$ticker" 2>/dev/null
wait
