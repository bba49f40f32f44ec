apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      matrix: {cpu: [amd64]}
      gitlab: {group: 1, tags: ["%(cpu)s"]}
