apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: Team A
    - name: team_b
