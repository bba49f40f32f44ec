apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      pod:
        spec:
          containers:
            - name: build
              env:
                - {name: NPM_TOKEN, valueFrom: {secretKeyRef: {name: npm, key: token}}}
