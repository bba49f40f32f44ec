# The runner `data-etl`: long, large jobs, whose database service needs a moment to start.
apiVersion: runnermux/v1
kind: RunnerClaim
metadata:
  name: etl
spec:
  group: 12
  tags: [data]
  use: [large]
  timeout: 7200
  serviceDelay: 10
