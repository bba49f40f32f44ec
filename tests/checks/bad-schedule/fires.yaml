apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config:
        kubernetes:
          autoscaler:
            policy: [{idle_count: 2, periods: ["* 8-17 * * mon-fri"], timezone: Europe/Berln}]
