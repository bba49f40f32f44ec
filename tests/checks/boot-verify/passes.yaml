apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: a
      config: {experimental: {boot_verify: {enabled: false}}}
    - name: b
