# The upgrade step for a claim that should go on without limits.
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners: [{name: web, claim: true, jobs: {dropLimits: true}}]
