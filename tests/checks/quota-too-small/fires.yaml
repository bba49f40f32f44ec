apiVersion: runnermux/v1
kind: RunnerSet
spec:
  defaults: {config: {kubernetes: {cpu_request: "1"}}}
  tenants:
    web: {groups: [11], maxJobs: 8, namespace: {name: ci-web, quota: {requests.cpu: 4}}}
