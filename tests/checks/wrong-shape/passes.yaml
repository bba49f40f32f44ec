gitlabUrl: https://gitlab.example.com/
concurrent: 1
rbac: {create: true}
imagePullSecrets: [{name: mirror}]
