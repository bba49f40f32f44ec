apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      podPatches:
        - name: workdir
          type: strategic
          patch:
            containers: [{name: build, workingDir: /builds}]
