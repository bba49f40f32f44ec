# The operator's resources, read as they are. `runnermux import -f` turns them into a RunnerSet.
apiVersion: gitlab.k8s.alekc.dev/v1beta2
kind: MultiRunner
metadata: {name: builders, namespace: ci-jobs}
spec:
  gitlab_instance_url: https://gitlab.example.com/
  concurrent: 12
  runner_resources:
    limits: {memory: 512Mi}
  caCertificate:
    configMapKeyRef: {name: company-ca}
  entries:
    - name: amd64
      authentication:
        token:
          secret_key_ref: {name: amd64-runner}
      executor_config:
        image: alpine:3.22
        pull_policy: [if-not-present]
    - name: arm64
      authentication:
        token:
          secret_key_ref: {name: arm64-runner}
      environment: [GOARCH=arm64]
      executor_config:
        image: alpine:3.22
        node_selector: {kubernetes.io/arch: arm64}
---
apiVersion: gitlab.k8s.alekc.dev/v1beta1
kind: Runner
metadata: {name: legacy, namespace: ci-jobs}
spec:
  registration_config:
    token_secret: legacy-runner
    tag_list: [legacy, linux]
    locked: true
  executor_config:
    image: alpine:3.22
