apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: a
      token: {secret: tokens, key: a}
    - name: b
      token: {secret: tokens, key: b}
