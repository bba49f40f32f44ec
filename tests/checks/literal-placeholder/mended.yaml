apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      gitlab: {group: 1, tags: [amd64]}
