apiVersion: runnermux/v1
kind: RunnerSet
spec:
  environments:
    prod:
      runners:
        - name: deploy
          claim: true
          config: {limit: 2}
---
apiVersion: gitlab-pipelines.svcs.puzl.cloud/v1
kind: GitLabRunnerClaim
metadata: {name: deploy}
spec:
  gitlab: {groupId: 7}
