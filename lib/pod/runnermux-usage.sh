#!/bin/bash
# Prints the series that `runnermux top` reads: the manager's, and the broker's if there is one.

# shellcheck source=lib/pod/runnermux-common.sh
. "${0%/*}/runnermux-common"

# Usage: fetch FILE   The file holds an address.
fetch() (
  read -r address <"$1" || exit
  host=${address%:*} port=9252
  case $address in *:[0-9]*[0-9]) port=${address##*:} ;; esac
  host=${host#\[} host=${host%\]}
  case $host in '' | 0.0.0.0 | ::) host=127.0.0.1 ;; esac
  exec 3<>"/dev/tcp/$host/$port" && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3
)

set -o pipefail
# A manager that has yet to start has no jobs.
[ ! -f "$run/listener" ] ||
  fetch "$run/listener" | { grep -E '^gitlab_runner_(jobs|(failed_)?jobs_total|job_duration_seconds_sum)[{]' || true; } || exit
[ ! -f "$run/broker/address" ] || fetch "$run/broker/address" | grep '^runnermux_' || exit
cat "$run/report" 2>/dev/null || true
