apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config:
        kubernetes:
          autoscaler:
            policy: [{idle_count: 2, periods: ["*/5 0,12 1-15 JAN-jun 0-7"], timezone: UTC}]
