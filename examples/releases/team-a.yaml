# One release for each runner, as the chart is usually run. `runnermux import -f` joins them.
gitlabUrl: https://gitlab.example.com/
concurrent: 8
runners:
  secret: team-a-runner
  config: |
    [[runners]]
      [runners.kubernetes]
        namespace = "{{ .Release.Namespace }}"
        image = "alpine:3.22"
        memory_limit = "2Gi"
