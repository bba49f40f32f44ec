apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      podPatches:
        - name: warm-up
          type: strategic
          patch:
            initContainers: [{name: warm-up, image: "alpine:3.22"}]
