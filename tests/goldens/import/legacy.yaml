# In the values of the release that remains, empty `runners.config` and remove the variables that
# set runners: they would become the base of every runner below. Each Secret that is named here must
# be in that release's namespace. Add the `extraObjects` of `runnermux init --values` too, so that Helm
# refuses to deploy that release without this file.
# Create the Secret `runner-credentials` in the manager's namespace, with these keys:
#   old.registration-token: the value at old/values.yaml:2
#   old.environment.NPM_TOKEN: the value at old/values.yaml:11
apiVersion: runnermux/v1
kind: RunnerSet
metadata: {name: runners}
spec:
  global: {concurrent: 10}
  runners:
  - name: old
    config:
      executor: kubernetes
      url: https://gitlab.example.com/
      kubernetes: {cpu_limit: "2"}
      cache: {Type: s3}
      limit: 10
    registrationToken: {secret: runner-credentials, key: old.registration-token}
    secrets:
      cache.s3.AccessKey: {secret: s3, key: accesskey}
      cache.s3.SecretKey: {secret: s3, key: secretkey}
      environment.NPM_TOKEN: {secret: runner-credentials, key: old.environment.NPM_TOKEN}
    ca: {secret: certs, key: gitlab.example.com.crt}
    gitlab: {tags: [a, b]}
