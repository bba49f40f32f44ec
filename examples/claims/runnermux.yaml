# The platform team's half of the fleet. Teams add runners under claims/.
apiVersion: runnermux/v1
kind: RunnerSet
metadata:
  name: platform
spec:
  target:
    namespace: ci # the manager's, so that `sync` needs no manifests
  managed:
    owner: platform # marks this fleet's runners in GitLab
  global:
    concurrent: 30
  allowedNamespaces: [ci-jobs]
  defaults:
    config:
      limit: 12
      request_concurrency: 2
      kubernetes:
        namespace: ci-jobs
        image: alpine:3.22
        cpu_request: 500m
        memory_request: 512Mi
  enforced: # no claim can undo these
    config:
      kubernetes:
        privileged: false
        memory_limit: 4Gi
