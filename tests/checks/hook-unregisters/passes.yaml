gitlabUrl: https://gitlab.example.com/
concurrent: 1
deploymentLifecycle:
  preStop:
    exec:
      command: [sh, -c, "sleep 5"]
rbac: {create: true}
