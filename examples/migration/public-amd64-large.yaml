apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: public-amd64-large
  namespace: ci
spec:
  interval: 10m
  chart:
    spec:
      chart: gitlab-runner
      version: 0.90.1
      sourceRef:
        kind: HelmRepository
        name: gitlab
  valuesFrom:
    - kind: ConfigMap
      name: runner-values
  values:
    replicas: 3
    concurrent: 5
    terminationGracePeriodSeconds: 21600
    runners:
      secret: registration
      tags: public,amd64,large
      protected: false
      runUntagged: false
      locked: false
      maximumTimeout: 21600
      cache:
        secretName: cache-public
      config: |
        [[runners]]
          name = "public-amd64-large"
          output_limit = 20480
          request_concurrency = 4
          environment = ["GIT_DEPTH=20", "TRANSFER_METER_FREQUENCY=5s", "MAKEFLAGS=-j16"]
          pre_build_script = """
          echo "Job $CI_JOB_ID runs on $(uname -m)"
          if [ -n "$CI_MERGE_REQUEST_IID" ]; then
            export BUILD_CHANNEL=review
          else
            export BUILD_CHANNEL=release
          fi
          mkdir -p "$CI_PROJECT_DIR/.cache"
          export XDG_CACHE_HOME="$CI_PROJECT_DIR/.cache"
          """
          [runners.cache]
            Type = "s3"
            Shared = true
            [runners.cache.s3]
              ServerAddress = "s3.amazonaws.com"
              BucketName = "example-ci-public"
              BucketLocation = "eu-west-1"
          [runners.kubernetes]
            namespace = "{{ .Release.Namespace }}"
            image = "debian:13"
            helper_image = "gitlab/gitlab-runner-helper:x86_64-v19.1.1"
            poll_timeout = 600
            cpu_request = "16"
            memory_request = "32Gi"
            memory_limit = "32Gi"
            helper_cpu_request = "100m"
            helper_memory_request = "256Mi"
            [runners.kubernetes.node_selector]
              "kubernetes.io/arch" = "amd64"
              "example.com/pool" = "spot"
            [runners.kubernetes.node_tolerations]
              "example.com/ci=true" = "NoSchedule"
            [runners.kubernetes.pod_annotations]
              "cluster-autoscaler.kubernetes.io/safe-to-evict" = "false"
            [runners.kubernetes.pod_labels]
              "example.com/job" = "$CI_JOB_ID"
              "example.com/project" = "$CI_PROJECT_ID"
