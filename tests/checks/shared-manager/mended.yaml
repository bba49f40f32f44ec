build:
  gitlabUrl: https://gitlab.example.com/
  runners: {secret: build-token, protected: true}
sign:
  gitlabUrl: https://gitlab.example.com/
  runners: {secret: sign-token, protected: true}
