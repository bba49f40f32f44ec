apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      gitlab: {tags: [linux], group: platform}
