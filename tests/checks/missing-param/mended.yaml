apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      params: {image: alpine}
      template: |
        [runners.kubernetes]
          image = "library/%(image)s"
