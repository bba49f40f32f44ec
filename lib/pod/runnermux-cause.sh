# Turns what `gitlab-runner register` printed into a cause and a detail for the log.
# That text can hold a token, so nothing of it is repeated but numbers and the names of keys.
# shellcheck shell=sh disable=SC2034,SC2154

# Sets $word to the plain word that follows a phrase in $text, if there is one.
word_after() {
  case $text in *"$1"*) word=${text#*"$1"} ;; *) word= ;; esac
  word=${word#\\}
  word=${word#[\"-]}
  word=${word%%[!A-Za-z0-9_.-]*}
}

# Usage: find_cause LOG STATUS   Fails if the call did what it should.
find_cause() {
  slurp "$1"
  case $text in
    *'runner... is not valid'* | *'runner... is removed'* | *'runner... forbidden'*)
      cause=rejected detail="GitLab refuses the token in $origin"
      ;;
    *'runner... failed'* | *'runner... client error'* | *'runner... error'*)
      # With a token that lacks glrt-, `register` exits 0 after this.
      network_cause
      ;;
    *'configuration merging from template'*)
      cause='bad template' detail='gitlab-runner cannot read it'
      word_after 'last key '
      [ -z "$word" ] || detail="gitlab-runner cannot read $word"
      ;;
    *' for flag '*)
      word_after ' for flag '
      cause='bad template' detail="a variable holds a bad value for --$word"
      ;;
    *'Invalid executor'*) cause='bad template' detail='unknown executor' ;;
    *'access-level is not valid'*) cause='bad template' detail='unknown access level' ;;
    *' needs to be entered'*)
      word=${text%% needs to be entered*}
      cause='bad template' detail="it needs ${word##*[!a-z-]}"
      ;;
    *)
      [ "$2" != 0 ] || return 1
      cause=failed detail="register exited with status $2; see $1"
      ;;
  esac
}

network_cause() {
  cause='GitLab unreachable' detail="see $runners/$slug.log"
  for phrase in 'connection refused' 'connection reset' 'no such host' 'no route to host' \
    'i/o timeout' 'x509: certificate' 'handshake timeout' '400 Bad Request' '404 Not Found' \
    '410 Gone' '429 Too Many Requests' '500 Internal Server Error' '502 Bad Gateway' \
    '503 Service Unavailable' '504 Gateway Timeout'; do
    case $text in *"$phrase"*) detail=$phrase ;; esac
  done
  case $detail in
    400*) cause=rejected detail='GitLab refuses its settings: 400 Bad Request' ;;
    410*) cause=rejected detail='GitLab no longer takes registration tokens: 410 Gone' ;;
    x509*) detail='its certificate is not trusted' ;;
  esac
}
