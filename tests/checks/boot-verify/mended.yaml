apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: a
    - name: b
