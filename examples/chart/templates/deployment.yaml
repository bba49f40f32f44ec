apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  {{- with .Values.replicas }}
  replicas: {{ . }}
  {{- end }}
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
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      containers:
        - name: manager
          image: {{ with .Values.image.registry }}{{ . }}/{{ end }}{{ .Values.image.image }}:{{ .Values.image.tag | default (print "alpine-v" .Chart.AppVersion) }}
          {{- with .Values.securityContext }}
          securityContext: {{ toJson . }}
          {{- end }}
          command: [/usr/bin/dumb-init, --, /bin/bash, /configmaps/entrypoint]
          env:
            - name: CI_SERVER_URL
              value: {{ .Values.gitlabUrl | quote }}
            - name: RUNNER_EXECUTOR
              value: kubernetes
            {{- if hasKey .Values.runners "locked" }}
            - name: REGISTER_LOCKED
              value: {{ quote .Values.runners.locked }}
            {{- end }}
            {{- with .Values.runners.tags }}
            - name: RUNNER_TAG_LIST
              value: {{ quote . }}
            {{- end }}
            {{- if not (contains "namespace =" .Values.runners.config) }}
            - name: KUBERNETES_NAMESPACE
              value: {{ quote .Release.Namespace }}
            {{- end }}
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
            timeoutSeconds: 4
            periodSeconds: 60
          readinessProbe:
            exec:
              command: [pgrep, gitlab.*runner]
            initialDelaySeconds: {{ .Values.readinessProbe.initialDelaySeconds }}
            timeoutSeconds: 4
            periodSeconds: {{ .Values.readinessProbe.periodSeconds }}
            successThreshold: 1
            failureThreshold: 3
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
              {{- with $.Values.runners.cache.secretName }}
              - secret:
                  name: {{ quote . }}
              {{- end }}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
