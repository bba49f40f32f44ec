# Job pods that meet the Pod Security level `restricted`
# Jobs and their services do not run as root, so they cannot install packages. It needs gitlab-runner 18.11.
# If the manager's namespace has that level too, set `securityContext` and `podSecurityContext` in the chart's values.
restricted:
  config:
    environment:
      - HOME=/tmp # most images have no home for this user, and git needs one
    kubernetes:
      privileged: false
      allow_privilege_escalation: false
      cap_drop: [ALL]
      pod_security_context:
        run_as_non_root: true
        run_as_user: 1000 # FILL IN: the user of your images, if they have one
        run_as_group: 1000
        fs_group: 1000
        seccomp_profile: {type: RuntimeDefault}
