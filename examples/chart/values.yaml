# The official chart has these values too, under the same names.
gitlabUrl: https://gitlab.example.com/
image:
  registry: ""
  image: gitlab/gitlab-runner
  tag: ""
concurrent: 10
checkInterval: 3
terminationGracePeriodSeconds: 3600
unregisterRunners: true
rbac:
  create: true
runners:
  secret: ""
  config: |
    [[runners]]
      [runners.kubernetes]
        namespace = "{{ .Release.Namespace }}"
        image = "alpine"
  configOverride: ""
preEntrypointScript: ""
resources: {}
envVars: []
extraEnvFrom: {}
volumes: []
volumeMounts: []
extraObjects: []
