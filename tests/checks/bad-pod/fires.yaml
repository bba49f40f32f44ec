apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      pod:
        spec:
          containers:
            - {name: svc-0, image: "redis:8"}
