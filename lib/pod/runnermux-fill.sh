# Fills a runner's token and secrets into its template. Only for a subshell: it exits when one is missing.
# shellcheck shell=dash disable=SC2154

# Usage: lacks STATE   Tells the caller of `fill` why there is no section.
lacks() {
  printf '\n%s\n' "$1"
  exit 1
}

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
find_token() {
  local keyword value
  while read -r keyword value; do
    case $keyword in
      token) kind=supplied && read_token "$value" ;;
      token-variable) kind=supplied && read_token '' "$value" ;;
      registration-token) kind=legacy && read_token "$value" ;;
      chart-token)
        kind=supplied && read_token /secrets/runner-token CI_SERVER_TOKEN
        [ -n "$token" ] || { kind=legacy && read_token /secrets/runner-registration-token REGISTRATION_TOKEN; }
        [ -n "$token" ] || origin=/secrets/runner-token
        ;;
    esac
  done <"$1"
  [ -n "$token" ] || lacks "no token: $origin is missing or empty"
  case $kind:$token in
    legacy:glrt-* | legacy:*-glrt-*) kind=supplied ;;
    supplied:*[!A-Za-z0-9._-]*) lacks "no token: $origin holds characters that no token has" ;;
  esac
}

require_file() {
  [ -f "$1" ] && [ -r "$1" ] || lacks "no secret: $1 is missing or unreadable"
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
  case $text in *[![:print:][:space:]]*) is_utf8 "$2" || lacks "no secret: $2 is not UTF-8 text" ;; esac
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

# Usage: print_orders SETTINGS   What runnermux-register needs, as comments in its template.
print_orders() {
  local keyword rest
  printf '# runnermux: %s %s\n' kind "$kind" given-token "$token"
  while read -r keyword rest; do
    printf '# runnermux: %s %s\n' "$keyword" "$rest"
    # The value is here only so that the text changes when it does.
    [ "$keyword" != secret ] || { printf '# ' && print_secret '' "${rest#* }" \$ && echo; }
  done <"$1"
}

# Usage: fill RUNNER TEMPLATE fill|register
# Prints the runner's section of config.toml, or the template for its `register` call.
# If it fails, the last line that it printed says why.
fill() {
  local line kind token origin
  set -f
  find_token "$1/settings"
  printf '%s\n' "$origin" >"$1/origin"
  echo '[[runners]]'
  if [ "$3" = register ]; then print_orders "$1/settings"; else printf '  token = "%s"\n' "$token"; fi
  while IFS= read -r line || [ -n "$line" ]; do
    # `render` lets no text of a user's look like these two.
    # shellcheck disable=SC2086 # three words
    case $line in
      '[[runners]]'*) ;;
      *'# runnermux: '*) case ${line%%\#*} in *[!\ ]*) printf '%s\n' "$line" ;; *) fill_marker ${line#*: } ;; esac ;;
      *) printf '%s\n' "$line" ;;
    esac
  done <"$2"
}
