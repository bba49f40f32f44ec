# Labels each job's pod with its runner and its manager. Part of the loop. `src/pod/orphans.rs` reads the labels.
# shellcheck shell=dash disable=SC2034,SC2154

labels_header='    [runners.kubernetes.pod_labels]'

# Usage: runs_jobs_here SECTION   In another cluster, a release of our name would take the pods for its own.
runs_jobs_here() {
  case $1 in
    *"$nl    host = "?[!\"\']* | *"$nl    context = "?[!\"\']*) return 1 ;;
    *"$nl  executor = \"kubernetes\""*) ;;
    *) return 1 ;;
  esac
}

# Usage: add_label NAME VALUE   Adds a line to $labels, unless the $section has that label already.
add_label() {
  local value="$2"
  case $section in *" \"runnermux/$1\" = "*) return ;; esac
  while [ "${#value}" -gt 63 ]; do value=${value%?} && value=${value%-}; done
  [ -z "$value" ] || labels="$labels$nl      \"runnermux/$1\" = \"$value\""
}

# Usage: print_with_labels RUNNER SECTION   `publish` fills in the run, since a section outlives the container.
print_with_labels() {
  local section="$2$nl" labels='' keyword value rest
  if [ -n "$manager_name" ] && [ -n "${RUNNERMUX_POD:-}" ] && runs_jobs_here "$nl$section"; then
    add_label runner "${1##*/}"
    while read -r keyword value; do [ "$keyword" != tenant ] || add_label tenant "$value"; done <"$1/settings"
    add_label manager "$manager_name"
    add_label manager-namespace "${RUNNERMUX_NAMESPACE:-}"
    add_label manager-pod "$RUNNERMUX_POD"
    add_label manager-run "$run_id"
  fi
  case ${labels:+some}:$section in
    :*) printf %s "$section" ;;
    *"$nl$labels_header"*)
      # A comment may follow the header.
      rest=${section#*"$nl$labels_header"}
      printf %s "${section%"$rest"}${rest%%"$nl"*}$labels$nl${rest#*"$nl"}"
      ;;
    *) printf '%s%s\n' "$section" "$labels_header$labels" ;;
  esac
}

# Usage: print_for_this_run FILE...
print_for_this_run() {
  sed 's|^\( *"runnermux/manager-run" = "\)[0-9a-f]*"$|\1'"$run_id"'"|' "$@"
}
