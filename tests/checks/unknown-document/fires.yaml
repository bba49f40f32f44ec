apiVersion: runnermux/v1
kind: RunnersSet
spec:
  runners: [{name: build}]
