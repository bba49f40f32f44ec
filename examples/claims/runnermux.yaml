# The platform team's half of the fleet. Each tenant adds runners in its own directory under claims/.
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
    concurrent: 30 # the sum of the tenants' maxJobs, so that each is sure of its own
  defaults:
    config:
      request_concurrency: 2
      kubernetes: {image: "alpine:3.22"}
  enforced: # no claim can undo these
    config:
      kubernetes: {privileged: false}
  profiles:
    small:
      config:
        kubernetes: {cpu_request: 500m, memory_request: 1Gi, memory_limit: 2Gi}
    large:
      config:
        kubernetes: {cpu_request: "4", memory_request: 8Gi, memory_limit: 16Gi}
  tenants:
    web:
      groups: [11]
      projects: [21]
      tags: [web, "web-*"]
      use: [small]
      maxJobs: 20
      maxTimeout: 3600
      namespace:
        name: ci-web
        create: true
        podSecurity: baseline
        quota: {requests.cpu: "16", requests.memory: 32Gi}
        isolate: true
    data:
      groups: [12]
      tags: [data, "data-*"]
      use: [small]
      profiles: [large] # a claim may choose it
      maxJobs: 10
      maxTimeout: 14400
      namespace:
        name: ci-data
        create: true
        podSecurity: baseline
        quota: {requests.cpu: "40", requests.memory: 80Gi}
        isolate: true
