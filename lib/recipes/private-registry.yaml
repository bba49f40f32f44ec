# Job images from a private registry
# The manager's own image is a matter of `image` and `imagePullSecrets` in the chart's values.
private-registry:
  config:
    kubernetes:
      # FILL IN: create it in each job namespace, with `kubectl create secret docker-registry`
      image_pull_secrets: [registry-login]
      # A node keeps what it has pulled, and would hand it to a job that has no login.
      pull_policy: [always]
