#!/bin/sh
# Usage: runnermux-try SLUG SETTINGS
# One try at registering one runner, into a file of its own. Reports to the loop on
# descriptor 3, and gives up on TERM. Its files in $runners:
#   SLUG.section   the runner's part of config.toml
#   SLUG.former    the tokens of its earlier sections
#   SLUG.log       what `register` last said
#   SLUG.creating  not empty while GitLab may be creating a runner
#   SLUG.owned     the runner that this pod created, with the registration token in SLUG.issuer
#   SLUG.retired   runners that it created earlier and has yet to delete

call='' ended=''
trap 'ended=yes; [ -z "$call" ] || kill -KILL "$call" 2>/dev/null' TERM
slug=$1 settings=$2

# shellcheck source=lib/pod/runnermux-common.sh
. "${0%/*}/runnermux-common"
# shellcheck source=lib/pod/runnermux-toml.sh
. "$scripts/runnermux-toml"
# shellcheck source=lib/pod/runnermux-inputs.sh
. "$scripts/runnermux-inputs"
# shellcheck source=lib/pod/runnermux-cause.sh
. "$scripts/runnermux-cause"
own=$runners/$slug

finish() {
  printf 'done|%s|%s|%.500s\n' "$$" "$1" "$2" >&3
  exit
}

# Not through `timeout`: BusyBox's leaves a zombie per call where there is no init process.
# Standard output is dropped because a usage error prints the help there, tokens included.
# A call is too short to need Go's garbage collector, which would take a quarter of its CPU time.
call_runner() {
  GOGC=off GOMEMLIMIT=48MiB LOG_LEVEL=info "$gitlab_runner" "$@" >/dev/null 2>"$own.log" 3>&- &
  call=$!
  [ -z "$ended" ] || kill -KILL "$call"
  until wait "$call"; status=$?; ! kill -0 "$call"; do :; done 2>/dev/null
  call=
}

register() {
  true >"$own.toml"
  export RUNNER_NAME="$1"
  call_runner register --non-interactive --config "$own.toml" --template-config "$template"
  # A call that was ended after it saved the runner has done its work.
  [ -z "$ended" ] || ! read_runner "$own.toml" || status=0
  if [ -n "$ended" ] && [ "$status" != 0 ]; then
    cause='GitLab unreachable' detail='no answer in time'
  elif ! find_cause "$own.log" "$status"; then
    read_runner "$own.toml" && return
    cause=failed detail="register saved no runner; see $own.log"
  fi
  return 1
}

verify() {
  # Server settings are fatal with glrt-. Without leave-runner, an interrupted call deletes
  # a runner whose token lacks that prefix.
  unset REGISTRATION_TOKEN RUNNER_TAG_LIST REGISTER_LOCKED REGISTER_RUN_UNTAGGED \
    REGISTER_ACCESS_LEVEL REGISTER_PAUSED REGISTER_MAXIMUM_TIMEOUT REGISTER_MAINTENANCE_NOTE
  export CI_SERVER_TOKEN="$1" REGISTER_LEAVE_RUNNER=true
  # 15.10 takes such a token only from here.
  case $1 in glrt-*) export REGISTRATION_TOKEN="$1" ;; esac
  register "$name"
}

create() {
  # Here a call that fails late must take back the runner that it made.
  unset CI_SERVER_TOKEN REGISTER_LEAVE_RUNNER
  export REGISTRATION_TOKEN="$token"
  each_setting export_server_setting
  echo yes >"$own.creating"
  register "${description:-$name}"
  set -- "$?"
  true >"$own.creating"
  return "$1"
}

# Usage: set_key KEY VALUE   Replaces a key in $head; an empty value removes it.
set_key() {
  case $head in *"$nl  $1 = "*)
    after=${head#*"$nl  $1 = "}
    head=${head%%"$nl  $1 = "*}$nl${after#*"$nl"}
    ;;
  esac
  [ -z "$2" ] || head="${head%%"$nl"*}$nl  $1 = $2$nl${head#*"$nl"}"
}

read_inputs
owned_token='' expires=''
if read_runner "$own.owned"; then
  owned_token=$its_token owned_id=$its_id owned_obtained=$its_obtained owned_expiry=$its_expiry
fi

if [ "$kind" = supplied ]; then
  verify "$token" || finish "$cause" "$detail"
  # A manager that knows the expiry rotates the token, and the Secret's copy dies.
  set_key token_expires_at ''
  case $its_expiry in '' | 0001-*) ;; *) expires="its token expires $its_expiry" ;; esac
elif [ -n "$owned_token" ] && slurp "$own.issuer" && [ "$text" = "$token" ]; then
  # After a restart or a changed Secret value, go on with the same runner in GitLab.
  text=${owned_token#\"}
  if ! verify "${text%\"}"; then
    [ "$cause" = rejected ] || finish "$cause" "$detail"
    rm -f "$own.owned"
    finish 'was deleted' 'GitLab no longer knows the runner that this pod created'
  fi
  set_key id "$owned_id"
  set_key token_obtained_at "$owned_obtained"
  set_key token_expires_at "$owned_expiry"
else
  create || finish "$cause" "$detail"
  [ -z "$description" ] || set_key name "$(toml_string "$name")"
fi

if [ -n "$owned_token" ]; then
  [ "$owned_token" = "$its_token" ] || cat "$own.owned" >>"$own.retired"
  [ "$kind" = legacy ] || rm -f "$own.owned"
fi
if [ "$kind" = legacy ]; then
  printf %s "$head" >"$own.owned"
  printf '%s\n' "$token" >"$own.issuer"
fi
section=$head$tables
! read_runner "$own.section" || printf '%s\n' "$its_token" >>"$own.former"
{ printf %s "$section" >"$own.toml" && mv -f "$own.toml" "$own.section"; } ||
  finish failed "cannot write to $runners"

# `unregister` leaves in the file whatever it could not delete, for the stop hook.
if read_runner "$own.retired"; then
  unset CI_SERVER_TOKEN
  call_runner unregister --all-runners --config "$own.retired"
fi
finish ready "$expires"
