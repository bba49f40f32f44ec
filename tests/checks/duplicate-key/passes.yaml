apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      arch: amd64
      os: linux
