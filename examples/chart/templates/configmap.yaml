apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
data:
  entrypoint: |
    #!/bin/bash
    set -e
    export CONFIG_PATH_FOR_INIT=/home/gitlab-runner/.gitlab-runner/
    mkdir -p "$CONFIG_PATH_FOR_INIT"
    cp /configmaps/config.toml "$CONFIG_PATH_FOR_INIT"
    [ ! -f /secrets/runner-token ] || export CI_SERVER_TOKEN="$(</secrets/runner-token)"
    [ ! -f /secrets/runner-registration-token ] || export REGISTRATION_TOKEN="$(</secrets/runner-registration-token)"
    {{- if not .Values.runners.configOverride }}
    sh /configmaps/register-the-runner
    {{- end }}
    bash /configmaps/pre-entrypoint-script
    exec /entrypoint run --working-directory=/home/gitlab-runner
  {{- if .Values.runners.configOverride }}
  config.toml: {{ tpl .Values.runners.configOverride . | toYaml | indent 2 | trim }}
  {{- else }}
  config.toml: |
    concurrent = {{ .Values.concurrent }}
    check_interval = {{ .Values.checkInterval }}
  {{- with .Values.runners.config }}
  config.template.toml: {{ tpl . $ | toYaml | indent 2 | trim }}
  {{- end }}
  register-the-runner: |
    #!/bin/sh
    /entrypoint register --template-config /configmaps/config.template.toml --non-interactive
  {{- end }}
  check-live: |
    #!/bin/bash
    pgrep -f 'register-the-runner|gitlab.*runner' >/dev/null
  pre-entrypoint-script: {{ .Values.preEntrypointScript | quote }}
