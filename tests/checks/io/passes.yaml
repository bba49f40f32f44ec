apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      templateFile: ../../../examples/template/runner.toml
      params: {arch: amd64, image: alpine, limit: 1, stage: test}
