# The runner `web-build`, for every project in the team's group.
apiVersion: runnermux/v1
kind: RunnerClaim
metadata:
  name: build
spec:
  group: 11
  tags: [web]
  runUntagged: true
