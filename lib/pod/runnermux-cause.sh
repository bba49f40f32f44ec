# Turns what gitlab-runner printed into a runner's state: a code, and then a text for people.
# That text can hold a token, so nothing of it is repeated but fixed phrases and the names of keys.
# shellcheck shell=dash

# Usage: word_after PHRASE TEXT   Prints the plain word that follows the phrase, or fails.
word_after() {
  local word
  case $2 in *"$1"*) word=${2#*"$1"} ;; *) return 1 ;; esac
  word=${word#\\} word=${word#[\"-]}
  echo "${word%%[!A-Za-z0-9_.-]*}"
}

# Usage: template_cause TEXT
template_cause() {
  echo "bad-template bad template: gitlab-runner cannot read $(word_after 'last key ' "$1" || echo it)"
}

# Usage: network_cause TEXT LOG
network_cause() {
  local phrase detail="see $2"
  for phrase in 'connection refused' 'connection reset' 'no such host' 'no route to host' \
    'i/o timeout' 'x509: certificate' 'handshake timeout' '400 Bad Request' '404 Not Found' \
    '410 Gone' '429 Too Many Requests' '500 Internal Server Error' '502 Bad Gateway' \
    '503 Service Unavailable' '504 Gateway Timeout'; do
    case $1 in *"$phrase"*) detail=$phrase ;; esac
  done
  case $detail in
    400*) echo 'rejected rejected: GitLab refuses its settings: 400 Bad Request' ;;
    410*) echo 'rejected rejected: GitLab no longer takes registration tokens: 410 Gone' ;;
    x509*) echo 'unreachable GitLab unreachable: its certificate is not trusted' ;;
    *) echo "unreachable GitLab unreachable: $detail" ;;
  esac
}

# Usage: register_cause LOG STATUS TOKEN-ORIGIN   Prints nothing if the call did what it should.
register_cause() {
  local text
  text=$(cat "$1")
  case $text in
    *'runner... is not valid'* | *'runner... is removed'* | *'runner... forbidden'*)
      echo "rejected rejected: GitLab refuses the token in $3"
      ;;
    # With a token that lacks glrt-, `register` exits 0 after these.
    *'runner... failed'* | *'runner... client error'* | *'runner... error'*) network_cause "$text" "$1" ;;
    *'configuration merging from template'*) template_cause "$text" ;;
    *' for flag '*) echo "bad-template bad template: a variable holds a bad value for --$(word_after ' for flag ' "$text")" ;;
    *'Invalid executor'*) echo 'bad-template bad template: unknown executor' ;;
    *'access-level is not valid'*) echo 'bad-template bad template: unknown access level' ;;
    *' needs to be entered'*) text=${text%% needs to be entered*} && echo "bad-template bad template: it needs ${text##*[!a-z-]}" ;;
    *) [ "$2" = 0 ] || echo "failed failed: register exited with status $2; see $1" ;;
  esac
}
