{{- range $object := .Values.extraObjects }}
---
{{ tpl ($object | toYaml) $ }}
{{- end }}
