apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      pod:
        spec:
          containers:
            - {name: svc-cache, image: "redis:8"}
