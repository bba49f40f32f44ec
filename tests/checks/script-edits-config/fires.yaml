gitlabUrl: https://gitlab.example.com/
concurrent: 1
preEntrypointScript: |
  sed -i 's/alpine/debian/' "$CONFIG_PATH_FOR_INIT/config.toml"
rbac: {create: true}
