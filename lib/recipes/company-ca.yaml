# A GitLab whose certificate comes from a company CA
# FILL IN: create the ConfigMap `company-ca` with the key `ca.crt`, in the manager's namespace and in each job namespace.
# The chart's `certsSecretName` is then not needed.
company-ca:
  ca: {configMap: company-ca} # for the manager, the clone and artifacts
  config:
    kubernetes:
      volumes:
        config_map:
          # The helper installs it from here. A job's own tools must be pointed at the file.
          - {name: company-ca, mount_path: /etc/gitlab-runner/certs, read_only: true}
