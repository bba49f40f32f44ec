apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: runner, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: ci}
  source:
    repoURL: https://git.example.com/platform/runners.git
    path: examples/argocd
    plugin:
      parameters:
        # For the official chart, give `chart: gitlab-runner` with `repo` and `version`.
        - {name: chart, string: ../chart}
        - {name: values-files, array: [values.yaml]}
