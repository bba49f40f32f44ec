gitlabUrl: https://gitlab.example.com/
concurrent: 1
rbac: {create: true}
runnerRegistrationToken: GR1348941EXAMPLE
runners: {maximumTimeout: 600}
