apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      secrets:
        cache.s3.SecretKey: {secret: cache, key: secret-key}
