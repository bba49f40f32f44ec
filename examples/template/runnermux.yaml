# Two architectures from one template. Try `--env test` and `--env prod`.
apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: ci}
spec:
  defaults:
    templateFile: runner.toml
    # Common parameters.
    params: {image: "alpine:3.22", limit: 5, stage: test}
  runners:
    # Each runner's own.
    - {name: amd64, params: {arch: amd64}}
    - {name: arm64, params: {arch: arm64}}
  environments:
    test: {} # the settings above, as they are
    prod:
      global: {concurrent: 40}
      # The environment's.
      defaults:
        params: {limit: 30, stage: prod}
      runners:
        - {name: arm64, params: {limit: 10}}
