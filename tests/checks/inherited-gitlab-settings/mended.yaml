gitlabUrl: https://gitlab.example.com
runners:
  tags: public
  config: |
    [[runners]]
      name = "public"
      runnermux = {registrationToken = {}, gitlab = {tags = ["public"]}}
    [[runners]]
      name = "signing"
      runnermux = {registrationToken = {}, gitlab = {tags = ["signing"]}}
rbac: {create: true}
