{{- define "name" -}}
{{ .Release.Name }}-{{ .Chart.Name }}
{{- end -}}

{{- define "metadata" -}}
name: {{ include "name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  app: {{ include "name" . }}
  chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  release: {{ .Release.Name | quote }}
{{- end -}}
