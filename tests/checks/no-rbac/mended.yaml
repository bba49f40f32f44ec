gitlabUrl: https://gitlab.example.com/
rbac: {create: true}
