# Three architectures times three sizes, and a spot, a Docker-in-Docker and a GPU variant of each: 36 runners.
apiVersion: runnermux/v1
kind: RunnerSet
spec:
  global: {concurrent: 100}
  managed: {owner: ci}
  defaults:
    gitlab: {group: platform}
    config: {request_concurrency: 2, kubernetes: {namespace: ci-jobs, image: "alpine:3.22"}}
  profiles:
    sized: {arch: "%(cpu)s", gitlab: {tags: ["%(name)s"]}, use: ["%(size)s"]}
    small: {config: {kubernetes: {cpu_request: 500m, memory_limit: 2Gi}}}
    medium: {config: {kubernetes: {cpu_request: "2", memory_limit: 8Gi}}}
    large: {config: {limit: 10, kubernetes: {cpu_request: "8", memory_limit: 32Gi}}}
    spot:
      config:
        kubernetes: {node_selector: {spot: "true"}, node_tolerations: {"spot=true": NoSchedule}}
    dind:
      jobs: {sharedDirs: [/certs/client]}
      config:
        pre_build_script: {file: scripts/wait-for-docker.sh}
        environment:
          - DOCKER_HOST=tcp://docker:2376
          - DOCKER_TLS_CERTDIR=/certs
          - DOCKER_TLS_VERIFY=1
          - DOCKER_CERT_PATH=/certs/client
        kubernetes: {privileged: true}
    gpu:
      config: {limit: 2, kubernetes: {node_tolerations: {nvidia.com/gpu: NoSchedule}}}
      pod: {spec: {containers: [{name: build, resources: {limits: {nvidia.com/gpu: 1}}}]}}
  runners:
    - name: "%(cpu)s-%(size)s"
      matrix: {cpu: [amd64, arm64, ppc64le], size: [small, medium, large]}
      use: [sized]
    - name: "%(cpu)s-%(size)s-%(variant)s"
      matrix: {cpu: [amd64, arm64, ppc64le], size: [small, medium, large], variant: [spot, dind, gpu]}
      use: [sized, "%(variant)s"]
