apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners: [{name: build}]
  environments:
    prod:
      enforced: {config: {kubernetes: {privileged: false}}}
