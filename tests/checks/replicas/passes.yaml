gitlabUrl: https://gitlab.example.com/
concurrent: 1
hpa: {minReplicas: 1, maxReplicas: 1}
rbac: {create: true}
