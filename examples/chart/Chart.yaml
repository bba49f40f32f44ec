apiVersion: v2
name: gitlab-runner
description: A small stand-in with the structure of the official GitLab Runner chart, for examples and tests
# The versions of the official chart, and of gitlab-runner, whose structure this one has.
version: 0.90.0
appVersion: 19.1.1
