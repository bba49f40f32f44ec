# kustomize build --enable-helm --enable-alpha-plugins --enable-exec
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ci
helmCharts:
  - name: gitlab-runner
    repo: https://charts.gitlab.io
    version: 0.90.1
    releaseName: runner
    valuesInline:
      gitlabUrl: https://gitlab.example.com/
      rbac: {create: true}
      # runnermux takes this out, so a deploy that lacks runnermux or its runners fails.
      extraObjects:
        - {apiVersion: runnermux/v1, kind: RunnerSet, metadata: {name: deploy-this-release-with-runnermux}, spec: {}}
transformers:
  - runnermux.yaml
