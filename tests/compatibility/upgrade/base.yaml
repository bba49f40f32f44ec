# The upgrade step for a fleet that has environments, and was deployed without one.
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  environments: {base: {}}
