# Rootless BuildKit, which builds images without a privileged container
# A job names the image `moby/buildkit:rootless` with `entrypoint: [""]`, and runs `buildctl-daemonless.sh build`.
# It needs gitlab-runner 18.11 and Kubernetes 1.30. The Pod Security level `baseline` refuses these two profiles.
buildkit:
  config:
    environment:
      - BUILDKITD_FLAGS=--oci-worker-no-process-sandbox
    kubernetes:
      build_container_security_context:
        seccomp_profile: {type: Unconfined}
        app_armor_profile: {type: Unconfined}
      volumes:
        empty_dir:
          - {name: buildkit, mount_path: /home/user/.local/share/buildkit}
