build:
  gitlabUrl: https://gitlab.example.com/
  runners: {secret: build-token}
sign:
  gitlabUrl: https://gitlab.example.com/
  runners: {secret: sign-token, protected: true}
