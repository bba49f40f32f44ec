# The little TOML that the pod has to read and write.
# shellcheck shell=dash disable=SC2034,SC2154

# Usage: toml_string TEXT DOLLAR   Prints a quoted string, with DOLLAR for each dollar sign.
toml_string() {
  local rest="$1" plain
  printf '"'
  while plain=${rest%%[\"\\\$[:cntrl:]]*} && printf %s "$plain" && [ "$plain" != "$rest" ]; do
    rest=${rest#"$plain"}
    case $rest in
      \$*) printf %s "$2" ;;
      [\"\\]*) printf '\\%.1s' "$rest" ;;
      "$nl"*) printf '\\n' ;;
      *) printf '\\u%04x' "'$rest" ;;
    esac
    rest=${rest#?}
  done
  printf '"'
}

# Usage: read_key FILE KEY   Sets $value to the first such key's, without its outer quotes.
# It runs for every runner in turn, where the fork of a command substitution would be felt.
read_key() {
  local key
  [ ! -f "$1" ] || while read -r key _ value; do
    [ "$key" = "$2" ] || continue
    value=${value#[\"\']} value=${value%[\"\']}
    return 0
  done <"$1"
  value=
  return 1
}

# Usage: with_credentials SECTION OTHER   Prints a section with the id and the token of another.
with_credentials() {
  local keys='^  (id|token|token_obtained_at|token_expires_at) = '
  echo '[[runners]]'
  grep -E "$keys" "$2"
  grep -Ev -e "$keys" -e '^\[\[runners\]\]$' "$1"
}

# Usage: split_config FILE DIRECTORY   Writes the global settings to DIRECTORY/globals, and the runners
# to DIRECTORY/runner.1 and so on. The file may have been through pre-entrypoint-script.
split_config() {
  local line value part=globals count=0 quotes=''
  rm -rf "$2" && mkdir "$2" && true >"$2/globals" || return
  while IFS= read -r line || [ -n "$line" ]; do
    if [ -n "$quotes" ]; then
      case $line in *"$quotes"*) quotes='' ;; esac
    else
      case ${line#"${line%%[![:blank:]]*}"} in
        '[[runners]]'*) count=$((count + 1)) part=runner.$count ;;
        '[runners.'* | '[[runners.'*) part=runner.$count ;;
        '['[A-Za-z]* | '[['[A-Za-z]*) part=globals ;;
        [!\#]*=*)
          value=${line#*=}
          case ${value#"${value%%[![:blank:]]*}"} in
            '"""'*'"""'* | "'''"*"'''"*) ;;
            '"""'*) quotes='"""' ;;
            "'''"*) quotes="'''" ;;
          esac
          ;;
      esac
    fi
    printf '%s\n' "$line" >>"$2/$part"
  done <"$1"
}
