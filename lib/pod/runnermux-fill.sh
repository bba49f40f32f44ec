# Fills a runner's token and secrets into its template.
# shellcheck shell=dash disable=SC2034,SC2154

# Usage: read_token FILE [VARIABLE]   Sets $token and its $origin. The file wins, as in the chart's entrypoint.
read_token() {
  local line
  token='' origin=$1
  if [ -f "$1" ] && [ -r "$1" ]; then
    while read -r line || [ -n "$line" ]; do token=$token${line%[[:space:]]}; done <"$1"
  elif [ -n "${2:-}" ]; then
    token=$(print_variables "$2" | tr -d '[:space:]')
    [ -z "$token" ] && [ -n "$1" ] || origin=\$$2
  fi
}

# Usage: find_token SETTINGS   Also sets its $kind: supplied, or legacy for a registration token.
# Fails, with the $trouble, if there is none.
find_token() {
  local line="${1#name *"$nl"}"
  line=${line%%"$nl"*} kind=supplied
  case $line in
    'token '*) read_token "${line#* }" ;;
    'token-variable '*) read_token '' "${line#* }" ;;
    'registration-token '*) kind=legacy && read_token "${line#* }" ;;
    chart-token)
      read_token /secrets/runner-token CI_SERVER_TOKEN
      [ -n "$token" ] || { kind=legacy && read_token /secrets/runner-registration-token REGISTRATION_TOKEN; }
      [ -n "$token" ] || origin=/secrets/runner-token
      ;;
  esac
  case $kind:$token in
    supplied: | legacy:) trouble="missing no token: $origin is missing or empty" && return 1 ;;
    supplied:*[!A-Za-z0-9._-]*) trouble="bad-value no token: $origin holds characters that no token has" && return 1 ;;
    legacy:glrt-* | legacy:*-glrt-*) kind=supplied ;;
  esac
}

# Usage: lacks TROUBLE   Ends the subshell of `fill_secrets`, with this as its last line.
lacks() {
  printf '\n%s\n' "$1"
  exit 1
}

require_file() {
  [ -f "$1" ] && [ -r "$1" ] || lacks "missing no secret: $1 is missing or unreadable"
}

is_utf8() {
  local more=' [89ab].'
  { od -An -v -tx1 "$1" | tr -d '\n' && echo; } | grep -Eq "^( [0-7].|( c[2-9a-f]| d.)$more|(\
 e0 [ab].| ed [89].| e[1-9abcef]$more)$more|( f0 [9ab].| f[1-3]$more| f4 8.)$more$more)*\$"
}

# Usage: print_secret PREFIX FILE DOLLAR   Prints the prefix and the file's text as one TOML string.
print_secret() {
  local text
  require_file "$2"
  text=$(cat "$2")
  case $text in *[![:print:][:space:]]*) is_utf8 "$2" || lacks "bad-value no secret: $2 is not UTF-8 text" ;; esac
  toml_string "$1$text" "$3"
}

# Usage: fill_marker KIND NAME FILE   Prints what stands in place of `# runnermux: KIND NAME FILE`.
fill_marker() {
  local copy
  case $1:$2 in
    # gitlab-runner expands variables in `url` and in `environment`.
    key:url) printf '  url = ' && print_secret '' "$3" %24 && echo ;;
    key:*) printf '  %s = ' "$2" && print_secret '' "$3" \$ && echo ;;
    variable:*) printf '    ' && print_secret "$2=" "$3" \$\$ && echo , ;;
    expanded-variable:*) printf '    ' && print_secret "$2=" "$3" \$ && echo , ;;
    file:*)
      # A running job needs the file after its runner has lost it, so the runner gets a copy.
      require_file "$3"
      copy=$state/files/$(sha256sum <"$3") copy=${copy%% *}
      [ -f "$copy" ] || { cp "$3" "$state/files/new" && mv -f "$state/files/new" "$copy"; }
      printf '  %s = "%s"\n' "$2" "$copy"
      ;;
  esac
}

# Usage: fill_secrets TEMPLATE   Prints the text with each of our comments filled in.
fill_secrets() (
  set -f
  printf %s "$1" | while IFS= read -r line || [ -n "$line" ]; do
    # `render` lets no text of a user's look like ours.
    # shellcheck disable=SC2086 # three words
    case ${line#"${line%%[! ]*}"} in
      '# runnermux: '*) fill_marker ${line#*: } ;;
      *) printf '%s\n' "$line" ;;
    esac
  done
)

# Usage: orders_from SETTINGS   Prints what runnermux-register needs, as comments for its template.
orders_from() (
  printf '# runnermux: %s %s\n' kind "$kind" given-token "$token"
  printf %s "$1" | while read -r keyword rest; do
    printf '# runnermux: %s %s\n' "$keyword" "$rest"
    # The value is here only so that the text changes when it does.
    [ "$keyword" != secret ] || { printf '# ' && print_secret '' "${rest#* }" \$ && echo; }
  done
)

# Usage: fill SETTINGS TEMPLATE fill|register
# Sets $wanted to the runner's section of config.toml, or to the template for its `register` call.
# Fails, with the $trouble, if something is missing. A runner with no secret but its token costs no process.
fill() {
  local head body="$nl$2" kind token
  body=${body#*"${nl}[[runners]]"} body=${body#*"$nl"}
  find_token "$1" || return
  head="  token = \"$token\""
  if [ "$3" = register ]; then head=$(orders_from "$1") || { trouble=${head##*"$nl"} && return 1; }; fi
  case $body in *'# runnermux: '*) body=$(fill_secrets "$body") || { trouble=${body##*"$nl"} && return 1; } ;; esac
  wanted="[[runners]]$nl$head$nl${body%"$nl"}"
}
