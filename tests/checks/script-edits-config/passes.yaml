gitlabUrl: https://gitlab.example.com/
concurrent: 1
preEntrypointScript: |
  grep -c name "$CONFIG_PATH_FOR_INIT/config.toml"
rbac: {create: true}
