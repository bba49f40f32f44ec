gitlabUrl: https://gitlab.example.com/
rbac: {create: true}
runnerToken: GR1348941EXAMPLE
