apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      gitlab: {group: platform, maximumTimeout: 600}
