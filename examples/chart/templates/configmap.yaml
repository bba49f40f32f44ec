apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
data:
  entrypoint: |
    #!/bin/bash
    set -e
    {{- $root := eq (toString .Values.podSecurityContext.runAsUser) "0" }}
    export CONFIG_PATH_FOR_INIT={{ ternary "/etc/gitlab-runner/" "/home/gitlab-runner/.gitlab-runner/" $root }}
    mkdir -p "$CONFIG_PATH_FOR_INIT"
    cp /configmaps/config.toml "$CONFIG_PATH_FOR_INIT"
    [ ! -f /secrets/runner-token ] || export CI_SERVER_TOKEN="$(</secrets/runner-token)"
    [ ! -f /secrets/runner-registration-token ] || export REGISTRATION_TOKEN="$(</secrets/runner-registration-token)"
    {{- if .Values.runners.cache.secretName }}
    export CACHE_S3_ACCESS_KEY="$(</secrets/accesskey)" CACHE_S3_SECRET_KEY="$(</secrets/secretkey)"
    {{- end }}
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
    {{- if .Values.metrics.enabled }}
    listen_address = ":{{ .Values.metrics.port }}"
    {{- end }}
  {{- with .Values.runners.config }}
  config.template.toml: {{ tpl . $ | toYaml | indent 2 | trim }}
  {{- end }}
  register-the-runner: |
    #!/bin/sh
    /entrypoint register --template-config /configmaps/config.template.toml --non-interactive
    {{- with .Values.runners.name }} --name={{ quote . }}{{ end }}
    {{- if .Values.runners.protected }} --access-level=ref_protected{{ end }}
    {{- if .Values.runners.runUntagged }} --run-untagged=true{{ end }}
    {{- with .Values.runners.maximumTimeout }} --maximum-timeout={{ quote . }}{{ end }}
  {{- end }}
  check-live: |
    #!/bin/bash
    pgrep -f 'register-the-runner|gitlab.*runner' >/dev/null
  pre-entrypoint-script: {{ .Values.preEntrypointScript | quote }}
