apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config:
        cache:
          s3: {BucketName: wJalrXUtnFEMI/K7MDENG}
