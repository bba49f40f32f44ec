gitlabUrl: https://gitlab.example.com/
concurrent: 1
deploymentLifecycle:
  preStop:
    exec:
      command: [sh, -c, "sleep 5; gitlab-runner unregister --all-runners"]
rbac: {create: true}
