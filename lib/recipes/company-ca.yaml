# A GitLab whose certificate comes from a company CA
# FILL IN: create the ConfigMap `company-ca` with the key `ca.crt`, in the manager's namespace and in each job namespace.
# The chart's `certsSecretName` is then not needed.
company-ca:
  ca: {configMap: company-ca} # for the manager, the clone and artifacts
  config:
    kubernetes:
      volumes:
        config_map:
          # A job's own tools must be pointed at the file.
          - {name: company-ca, mount_path: /etc/gitlab-runner/certs, read_only: true}
  pod:
    spec:
      containers:
        # For a cache store under that CA. Set its `BucketLocation` too, so that the manager need not call it.
        - {name: helper, env: [{name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/gitlab-runner/certs"}]}
