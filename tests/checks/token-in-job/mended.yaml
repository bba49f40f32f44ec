apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      token: {secret: runner-tokens}
      config:
        kubernetes:
          volumes:
            secret: [{name: signing-keys, mount_path: /keys}]
