gitlabUrl: https://gitlab.example.com/
rbac: {create: true}
runnerRegistrationToken: GR1348941EXAMPLE
