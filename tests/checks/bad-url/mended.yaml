apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config: {url: "https://gitlab.example.com"}
