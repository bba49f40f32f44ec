apiVersion: runnermux/v1
kind: RunnerSet
spec:
  tenants:
    web: {groups: [11], namespace: {name: ci-web, quota: {requests.cpu: 4}}}
  defaults:
    config: {kubernetes: {cpu_request: "2"}}
