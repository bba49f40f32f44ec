apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      podPatches:
        - name: warm-up
          type: merge
          patch:
            initContainers: [{name: warm-up, image: "alpine:3.22"}]
