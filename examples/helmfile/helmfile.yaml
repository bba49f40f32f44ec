releases:
  - name: runner
    namespace: ci
    chart: ../chart # our small example; use gitlab/gitlab-runner
    values:
      - ../values.yaml
    # The bare name suits both: Helm 3 looks it up on PATH, and Helm 4 among its plugins.
    postRenderer: runnermux
    postRendererArgs: [--file=../three-runners/runnermux.yaml]
