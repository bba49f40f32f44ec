apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      params: {jobs: 2}
      template: limit = %(jobs)d
