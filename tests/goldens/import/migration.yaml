apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: runners}
spec:
  target: {name: protected-amd64-large-gitlab-runner, namespace: ci}
  global: {concurrent: 318, check_interval: 3}
  defaults:
    config:
      executor: kubernetes
      url: https://gitlab.example.com/
      output_limit: 20480
      request_concurrency: 4
      environment: ["GIT_DEPTH=20", "TRANSFER_METER_FREQUENCY=5s"]
      pre_build_script: {file: scripts/pre-build.sh}
      cache:
        Type: s3
        Shared: true
        s3: {ServerAddress: s3.amazonaws.com, BucketLocation: eu-west-1}
      kubernetes:
        image: debian:13
        poll_timeout: 600
        helper_cpu_request: "100m"
        helper_memory_request: "256Mi"
        node_tolerations: {"example.com/ci=true": NoSchedule}
        pod_annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
        pod_labels: {example.com/job: "$CI_JOB_ID", example.com/project: "$CI_PROJECT_ID"}
    registrationToken: {secret: registration, key: runner-registration-token}
    gitlab: {locked: false}
  profiles:
    large:
      config:
        environment: ["MAKEFLAGS=-j16"]
        kubernetes: {cpu_request: "16", memory_request: "32Gi", memory_limit: "32Gi"}
      gitlab: {maximumTimeout: 21600}
    protected:
      config:
        cache: {s3: {BucketName: example-ci-protected}}
        kubernetes: {node_selector: {example.com/pool: trusted}}
      secrets:
        cache.s3.AccessKey: {secret: cache-protected, key: accesskey}
        cache.s3.SecretKey: {secret: cache-protected, key: secretkey}
      gitlab: {protected: true}
    amd64:
      config:
        kubernetes:
          helper_image: gitlab/gitlab-runner-helper:x86_64-v19.1.1
          node_selector: {kubernetes.io/arch: amd64}
    small:
      config:
        environment: ["MAKEFLAGS=-j2"]
        kubernetes: {cpu_request: "2", memory_request: "4Gi", memory_limit: "4Gi"}
      gitlab: {maximumTimeout: 7200}
    arm64:
      config:
        kubernetes:
          helper_image: gitlab/gitlab-runner-helper:arm64-v19.1.1
          node_selector: {kubernetes.io/arch: arm64}
    public:
      config:
        cache: {s3: {BucketName: example-ci-public}}
        kubernetes: {node_selector: {example.com/pool: spot}}
      secrets:
        cache.s3.AccessKey: {secret: cache-public, key: accesskey}
        cache.s3.SecretKey: {secret: cache-public, key: secretkey}
    signing:
      config:
        kubernetes:
          namespace: ci-signing
          volumes: {secret: [{name: signing-key, mount_path: /keys, read_only: true}]}
  runners:
  - name: protected-amd64-large
    use: [large, protected, amd64]
    config: {limit: 10, kubernetes: {namespace: ci}}
    gitlab: {tags: [protected, amd64, large]}
  - name: protected-amd64-small
    use: [protected, amd64, small]
    config: {limit: 40, kubernetes: {namespace: ci}}
    gitlab: {tags: [protected, amd64, small]}
  - name: protected-arm64-large
    use: [large, protected, arm64]
    config: {limit: 10, kubernetes: {namespace: ci}}
    gitlab: {tags: [protected, arm64, large]}
  - name: protected-arm64-small
    use: [protected, small, arm64]
    config: {limit: 40, kubernetes: {namespace: ci}}
    gitlab: {tags: [protected, arm64, small]}
  - name: public-amd64-large
    use: [large, amd64, public]
    config: {limit: 15, kubernetes: {namespace: ci}}
    gitlab: {tags: [public, amd64, large]}
  - name: public-amd64-medium
    use: [amd64, small, public]
    config: {limit: 60, kubernetes: {namespace: ci}}
    gitlab: {tags: [public, amd64, medium]}
  - name: public-amd64-small
    use: [amd64, small, public]
    config: {limit: 60, kubernetes: {namespace: ci}}
    gitlab: {tags: [public, amd64, small], runUntagged: true}
  - name: public-arm64-large
    use: [large, arm64, public]
    config: {limit: 15, kubernetes: {namespace: ci}}
    gitlab: {tags: [public, arm64, large]}
  - name: public-arm64-small
    use: [small, arm64, public]
    config: {limit: 60, kubernetes: {namespace: ci}}
    gitlab: {tags: [public, arm64, small]}
  - name: signing-amd64
    use: [protected, amd64, small, signing]
    config: {limit: 4}
    gitlab: {tags: [signing, amd64]}
  - name: signing-arm64
    use: [protected, small, arm64, signing]
    config: {limit: 4}
    gitlab: {tags: [signing, arm64]}
  manager: {terminationGracePeriodSeconds: 21600}
