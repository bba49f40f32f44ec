# Helm 4 disables a plugin whose manifest has any other key, `description` included.
apiVersion: v1
name: runnermux
version: "@VERSION@"
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/runnermux
