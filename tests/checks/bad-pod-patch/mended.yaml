apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      podPatches:
        - name: hostname
          type: json
          patch: [{op: add, path: /hostname, value: builder}]
