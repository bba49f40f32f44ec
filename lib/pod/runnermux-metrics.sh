# Learns from the manager's own metrics what GitLab answers each runner. Part of the loop.
# The manager labels its counters with the first characters of a token. In $run/labels, each label has:
#   WHEN ANSWER REFUSAL   when it last changed; GitLab's last other answer; 403 or `unusable`, if refused
# Tokens with an instance prefix share one label, so $run/names says which of those runners is refused.
# shellcheck shell=dash disable=SC2034,SC2154

# How long GitLab holds a request for a job, by default.
long_poll=50

has_instance_prefix() {
  case $1 in *-glrt-* | *-glrtr-*) ;; *) return 1 ;; esac
}

# Writes the series that we read to standard output. The chart needs bash in every image, but not curl.
fetch_metrics() {
  local host="${listener%:*}" port=9252 turns='no such series'
  [ -z "$some_share_a_label" ] || turns='_worker_feeds_total{'
  case $listener in *:[0-9]*[0-9]) port=${listener##*:} ;; esac
  host=${host#\[} host=${host%\]}
  case $host in '' | 0.0.0.0 | ::) host=127.0.0.1 ;; esac
  # shellcheck disable=SC2016 # for bash
  bash -c 'exec <>"/dev/tcp/$0/$1" && printf "GET /metrics HTTP/1.0\r\n\r\n" >&0 && read -r -t 10 && exec cat' \
    "$host" "$port" 2>/dev/null |
    grep -F -e 'statuses_total{endpoint="request_job"' -e 'gitlab_runner_request_concurrency{' \
      -e 'gitlab_runner_jobs{' -e "$turns" -e '_health_check_failures_total{' \
      -e 'configuration_loaded_total ' -e 'go_goroutines '
}

# Usage: name_file NAME   Sets $file.
name_file() {
  file=$run/names/of-$1
  case $1 in */*) file=$run/names/$(printf %s "$1" | sha256sum) ;; esac
}

# Usage: note_turn LINE fed|failed   A runner that gets two turns in a row without a failure was not refused.
note_turn() {
  local name="${1#*runner_name=\"}" file before='' after
  name_file "${name%\",system_id=*}"
  [ ! -f "$file" ] || read -r before <"$file"
  case $2:$before in
    failed:*) after=refused ;;
    fed:refused) after=retried ;;
    fed:) after=asked ;;
    *) after=fine ;;
  esac
  [ "$after" = "$before" ] || { echo "$after" >"$file" && status_is_stale=true; }
}

# Usage: note_change LINE   The lines come sorted, so of one reading's answers a 403 follows a 204.
note_change() {
  local label="${1#*runner=\"}" when=0 answer=none refusal=none before status
  label=$run/labels/of-${label%%\"*}
  [ ! -f "$label" ] || read -r when answer refusal <"$label"
  before="$answer $refusal"
  case $1 in
    *statuses_total*)
      status=${1#*status=\"} status=${status%%\"*}
      case $status in
        2?? | 409) answer=accepted refusal=none ;;
        403) refusal=403 ;;
        # One error beside good answers is no outage.
        *) [ "$when $answer" = "$now accepted" ] || answer=$status ;;
      esac
      ;;
    *failures_total*) [ "$refusal" != none ] || refusal=unusable ;;
  esac
  echo "$now $answer $refusal" >"$label"
  [ "$answer $refusal" = "$before" ] || status_is_stale=true
}

# Usage: note_silences LABEL...   For those with an open request. GitLab answers a runner's first at once.
note_silences() {
  local label when answer refusal patience
  for label; do
    label=$run/labels/of-$label patience=$timeout
    [ -f "$label" ] && read -r when answer refusal <"$label" && [ "$answer" != silent ] || continue
    [ "$answer" != accepted ] || patience=$((timeout + long_poll))
    [ $((now - when)) -le $((patience * 100)) ] || { echo "$when silent $refusal" >"$label" && status_is_stale=true; }
  done
}

note_changes() {
  local line
  for line; do
    case $line in
      gitlab_runner_api* | gitlab_runner_request*) note_change "$line" ;;
      gitlab_runner_worker_feeds*) note_turn "$line" fed ;;
      gitlab_runner_worker_health*) note_turn "$line" failed && note_change "$line" ;;
    esac
  done
}

read_metrics() {
  fetch_metrics >"$run/metrics.new"
  # The Go runtime's series come after the manager's, so the answer was not cut short.
  grep -q '^go_goroutines ' "$run/metrics.new" || return 1
  # The lines that are only in the new reading.
  with_parts "$nl" "$(sort "$run/metrics" "$run/metrics" "$run/metrics.new" | uniq -u | grep -v '} 0$')" note_changes
  mv -f "$run/metrics.new" "$run/metrics"
  with_parts "$nl" "$(grep -F request_concurrency "$run/metrics" | grep -v '} 0$' | cut -d '"' -f 2)" note_silences
}

# Usage: running_jobs [LABEL]
running_jobs() {
  grep '^gitlab_runner_jobs{' "$run/metrics" | grep -F "runner=\"${1:-}" | {
    sum=0
    while read -r line; do sum=$((sum + ${line##* })); done
    echo "$sum"
  }
}

# Usage: find_label TOKEN   Sets $label. Versions differ in the prefixes that they drop, and take 8 or 9 characters.
find_label() {
  local short="${1#glrt-}" rest
  case $short in t[123]_* | glrtr-*) short=${short#*[-_]} ;; esac
  for rest in "$short" "${1#glrt-}" "$1"; do
    for label in "${rest%"${rest#?????????}"}" "${rest%"${rest#????????}"}" "$rest"; do
      [ -z "$label" ] || [ ! -f "$run/labels/of-$label" ] || return 0
    done
  done
  return 1
}

# Usage: register_accepted RUNNER TOKEN
register_accepted() {
  local accepted
  [ -s "$1/accepted" ] && read -r accepted <"$1/accepted" && [ "$accepted" = "$2" ]
}

# Usage: find_verdict RUNNER SECTION
# Sets $verdict to ready, rejected, unusable, silent or an HTTP status, or to nothing before the first answer.
find_verdict() {
  local value token label file answer=none refusal=none turn=''
  read_key "$2" token
  token=$value
  ! find_label "$token" || read -r _ answer refusal <"$run/labels/of-$label"
  if has_instance_prefix "$token"; then
    some_share_a_label=yes
    read_key "$2" name
    name_file "$value"
    [ ! -f "$file" ] || read -r turn <"$file"
    case $turn in
      refused | retried) refusal=403 ;;
      fine) refusal=none ;;
      *) answer=none refusal=none ;;
    esac
  fi
  case $refusal:$answer in
    403:*) verdict=rejected ;;
    unusable:*) verdict=unusable ;;
    *:accepted) verdict=ready ;;
    *:none) if register_accepted "$1" "$token"; then verdict=ready; else verdict=''; fi ;;
    *) verdict=$answer ;;
  esac
}

# Usage: note_accepted RUNNER   `register` has just had GitLab's word, which is newer than the manager's.
note_accepted() {
  local value label file
  read_key "$1/section" token
  echo "$value" >"$1/accepted"
  if has_instance_prefix "$value"; then
    read_key "$1/section" name && name_file "$value" && rm -f "$file"
  elif find_label "$value"; then
    rm -f "$run/labels/of-$label"
  fi
}
