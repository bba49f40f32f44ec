apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: fleet}
spec:
  x-small: &small {cpu_request: 250m, memory_limit: 1Gi}
  target: {name: runner-gitlab-runner, namespace: ci}
  global: {concurrent: 30, log_format: json}
  allowedNamespaces: [ci-arm, ci-gpu]
  ignore: [chart-token-unused]
  manager: {resources: {limits: {memory: 512Mi}}, terminationGracePeriodSeconds: 7200}
  registration: {parallel: 2, timeout: 45, startupWait: 10, minReady: all}
  storage: {size: 20Gi, storageClass: nfs}
  defaults:
    ca: {configMap: company-ca}
    secrets:
      cache.s3.SecretKey: {secret: cache, key: secret}
    config:
      environment: [LANG=C.UTF-8, PROXY=on]
      cache: {Type: s3, s3: {BucketName: ci-cache}}
      kubernetes:
        <<: *small
        image: "alpine:3.22"
        volumes: {empty_dir: [{name: scratch, mount_path: /scratch}]}
  enforced:
    config: {kubernetes: {privileged: false}}
    podPatches: [{name: no-links, patch: {enableServiceLinks: false}}]
  runners:
    - name: Build One
      config: {limit: 8, request_concurrency: 2, environment: [PROXY-, LEVEL=2]}
      jobs: {timeout: 1800, serviceDelay: 5, sharedDirs: [/work], persistentDirs: [/cache/go/]}
    - name: arm
      arch: arm64
      token: {secret: arm-token, key: token}
      secrets: {environment.NPM_TOKEN: {secret: npm, key: token}}
      config: {kubernetes: {namespace: ci-arm, memory_limit: null}}
    - name: gpu
      token: {value: not-a-real-token-1}
      pod:
        metadata: {namespace: ci-gpu, labels: {team: ml}}
        spec:
          tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}]
          containers: [{name: build, resources: {limits: {nvidia.com/gpu: 1}}}]
    - name: legacy
      registrationToken: {}
      gitlab: {tags: [old, 1.10], protected: true, locked: false, note: kept for one project}
      templateFile: runner.toml
      params: {size: 3}
    - name: retired
      enabled: false
  patches:
    - target: {kind: Deployment}
      patch: {spec: {template: {spec: {priorityClassName: ci}}}}
  environments:
    prod:
      global: {concurrent: 60}
      defaults: {config: {kubernetes: {cpu_request: "1"}}}
      runners: [{name: arm, config: {limit: 16}}, {name: retired, enabled: true}]
