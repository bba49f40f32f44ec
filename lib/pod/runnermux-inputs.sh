# Reads one runner's settings and Secrets, and sets up the environment of its `register` call.
# The settings are data: only the name of a variable is ever evaluated, after a check.
# shellcheck shell=sh disable=SC2034,SC2154

# Usage: each_setting FUNCTION   Calls it with $keyword, the $rest of the line, and that
# again as its $first word and the $second part.
each_setting() {
  unread=$settings
  while [ -n "$unread" ]; do
    rest=${unread%%"$nl"*}
    unread=${unread#*"$nl"}
    keyword=${rest%% *}
    rest=${rest#"$keyword"}
    rest=${rest# }
    first=${rest%% *}
    second=${rest#"$first"}
    second=${second# }
    "$1"
  done
}

unescape() {
  case $1 in
    *\\*) text=$(printf '%b.' "$1") text=${text%.} ;;
    *) text=$1 ;;
  esac
}

variable() {
  case $1 in
    '' | [0-9]* | *[!A-Za-z0-9_]*) text= ;;
    *) eval "text=\${$1:-}" ;;
  esac
}

trim() {
  text=${text#"${text%%[![:space:]]*}"}
  text=${text%"${text##*[![:space:]]}"}
}

# Usage: chart_token FILE VARIABLE   The file wins, as in the chart's entrypoint.
chart_token() {
  origin=$1
  slurp "$1" || { variable "$2" && [ -n "$text" ] && origin="\$$2"; }
  trim
}

# Sets $token, where it came from ($origin), its $kind, and the runner's $name and $description.
read_identity() {
  case $keyword in
    name) unescape "$rest" && name=$text ;;
    description) unescape "$rest" && description=$text ;;
    token) kind=supplied origin=$rest && slurp "$rest" ;;
    token-variable) kind=supplied origin="\$$rest" && variable "$rest" ;;
    registration-token) kind=legacy origin=$rest && slurp "$rest" ;;
    chart-token)
      kind=supplied
      chart_token /secrets/runner-token CI_SERVER_TOKEN
      [ -n "$text" ] || { kind=legacy && chart_token /secrets/runner-registration-token REGISTRATION_TOKEN; }
      [ -n "$text" ] || origin=/secrets/runner-token
      ;;
  esac
  case $keyword in *token*) trim && token=$text ;; esac
}

unset_variables() {
  # shellcheck disable=SC2086 # a list of names
  [ "$keyword" != unset ] || unset $rest
}

# Like the template, it yields to a variable of the pod that was not unset.
export_default() {
  [ "$keyword" = default ] || return 0
  variable "$first"
  [ -n "$text" ] || { unescape "$second" && export "$first=$text"; }
}

require() {
  [ -f "$1" ] && [ -r "$1" ] || finish 'no secret' "$1 is missing or unreadable"
}

# `register` writes any bytes of a variable into config.toml, which the manager then refuses whole.
is_utf8() {
  more=' [89ab].'
  { od -An -v -tx1 "$1" | tr -d '\n' && echo; } | grep -Eq "^( [0-7].|( c[2-9a-f]| d.)$more|(\
 e0 [ab].| ed [89].| e[1-9abcef]$more)$more|( f0 [9ab].| f[1-3]$more| f4 8.)$more$more)*\$"
}

slurp_secret() {
  require "$1"
  is_utf8 "$1" || finish 'no secret' "$1 is not UTF-8 text"
  slurp "$1"
}

read_secret() {
  case $keyword in
    secret | secret-default)
      variable "$first"
      [ "$keyword" = secret ] || [ -z "$text" ] || return 0
      slurp_secret "$second"
      export "$first=$text"
      ;;
    job-secret)
      slurp_secret "$second"
      job_secrets="$job_secrets    $(toml_string "$first=$text"),$nl"
      ;;
    file) require "$rest" ;;
  esac
}

export_server_setting() {
  [ "$keyword" = server ] || return 0
  unescape "$second"
  if [ -n "$text" ]; then export "$first=$text"; else unset "$first"; fi
}

read_inputs() {
  name='' description='' token='' job_secrets=''
  each_setting read_identity
  [ -n "$token" ] || finish 'no token' "$origin is missing or empty"
  case $token in glrt-*) kind=supplied ;; esac
  each_setting unset_variables
  each_setting export_default
  each_setting read_secret
  [ -n "$name" ] || name=${RUNNER_NAME:-}
  [ -n "$name" ] || read -r name </proc/sys/kernel/hostname

  template=$scripts/config.template.$slug.toml
  [ -n "$job_secrets" ] || return 0
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in
      '    # runnermux: secret variables go here') printf %s "$job_secrets" ;;
      *) printf '%s\n' "$line" ;;
    esac
  done <"$template" >"$runners/$slug.template"
  template=$runners/$slug.template
}
