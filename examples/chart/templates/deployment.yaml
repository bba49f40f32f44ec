apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app: {{ include "name" . }}
  template:
    metadata:
      labels:
        app: {{ include "name" . }}
      annotations:
        checksum/configmap: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
    spec:
      serviceAccountName: {{ include "name" . }}
      securityContext: {runAsUser: 100, fsGroup: 65533}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      containers:
        - name: manager
          image: {{ with .Values.image.registry }}{{ . }}/{{ end }}{{ .Values.image.image }}:{{ .Values.image.tag | default (print "alpine-v" .Chart.AppVersion) }}
          command: [/usr/bin/dumb-init, --, /bin/bash, /configmaps/entrypoint]
          env:
            - name: CI_SERVER_URL
              value: {{ .Values.gitlabUrl | quote }}
            - name: RUNNER_EXECUTOR
              value: kubernetes
            {{- range .Values.envVars }}
            - name: {{ .name }}
              value: {{ .value | quote }}
            {{- end }}
            {{- range $name, $source := .Values.extraEnvFrom }}
            - name: {{ $name }}
              valueFrom: {{ toJson $source }}
            {{- end }}
          {{- if .Values.unregisterRunners }}
          lifecycle:
            preStop:
              exec:
                command: [/entrypoint, unregister, --all-runners]
          {{- end }}
          livenessProbe:
            exec:
              command: [/bin/bash, /configmaps/check-live]
            initialDelaySeconds: 60
          readinessProbe:
            exec:
              command: [pgrep, gitlab.*runner]
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /home/gitlab-runner/.gitlab-runner}
            - {name: configmaps, mountPath: /configmaps}
            {{- if .Values.runners.secret }}
            - {name: projected-secrets, mountPath: /secrets}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          emptyDir: {medium: Memory}
        - name: configmaps
          configMap:
            name: {{ include "name" . }}
        {{- with .Values.runners.secret }}
        - name: projected-secrets
          projected:
            sources:
              - secret:
                  name: {{ . | quote }}
                  items:
                    - {key: runner-registration-token, path: runner-registration-token}
                    - {key: runner-token, path: runner-token}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
