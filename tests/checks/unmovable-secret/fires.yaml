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
                - {name: NPM_TOKEN, value: npm_0123456789}
