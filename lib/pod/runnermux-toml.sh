# The little TOML that the pod has to read and write.
# shellcheck shell=sh disable=SC2034,SC2154

# Prints its argument as a TOML string, escaped the way gitlab-runner does it.
toml_string() {
  rest=$1
  printf '"'
  while
    plain=${rest%%[\"\\[:cntrl:]]*}
    printf %s "$plain"
    [ "$plain" != "$rest" ]
  do
    rest=${rest#"$plain"}
    code=$(printf %d "'$rest")
    rest=${rest#?}
    case $code in
      8) printf %s '\b' ;;
      9) printf %s '\t' ;;
      10) printf %s '\n' ;;
      12) printf %s '\f' ;;
      13) printf %s '\r' ;;
      34) printf %s '\"' ;;
      92) printf %s "\\\\" ;;
      *) printf '\\u%04x' "$code" ;;
    esac
  done
  printf '"'
}

# Usage: each_section FUNCTION <config.toml
# Calls the function for each [[runners]] section, and for the text between them, with:
#   $head    a runner's own keys, without its tables; empty for other text
#   $tables  the rest
#   $its_name, $its_id, $its_token, $its_obtained, $its_expiry   values, as written
# It stops, with those still set, when the function fails.
# The file may have been through pre-entrypoint-script, so no layout is taken for granted.
each_section() {
  new_section tables
  quotes=
  while IFS= read -r line || [ -n "$line" ]; do
    if [ -n "$quotes" ]; then
      case $line in *"$quotes"*) quotes= ;; esac
    else
      bare=${line#"${line%%[![:blank:]]*}"}
      case $bare in
        '[[runners]]'*) "$1" && new_section head || return ;;
        '[runners.'* | '[[runners.'*) part=tables ;;
        '['[A-Za-z]* | '[['[A-Za-z]*) "$1" && new_section tables || return ;;
        '#'*) ;;
        *=*) note_key ;;
      esac
    fi
    if [ "$part" = head ]; then head=$head$line$nl; else tables=$tables$line$nl; fi
  done
  "$1"
}

new_section() {
  part=$1 head='' tables='' its_name='' its_id='' its_token='' its_obtained='' its_expiry=''
}

note_key() {
  written=${bare#*=}
  written=${written#"${written%%[![:blank:]]*}"}
  case $written in
    '"""'*'"""'* | "'''"*"'''"*) ;;
    '"""'*) quotes='"""' ;;
    "'''"*) quotes="'''" ;;
  esac
  [ "$part" = head ] || return 0
  case ${bare%%[ =]*} in
    name) its_name=$written ;;
    id) its_id=$written ;;
    token) its_token=$written ;;
    token_obtained_at) its_obtained=$written ;;
    token_expires_at) its_expiry=$written ;;
  esac
}

# Reads the first runner of a file into the variables of each_section.
read_runner() {
  [ -f "$1" ] || return 1
  each_section is_no_runner <"$1"
  [ -n "$its_token" ]
}

is_no_runner() {
  [ -z "$head" ]
}
