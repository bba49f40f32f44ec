# Docker-in-Docker with TLS
# A job names the service `docker:dind`, and an image with the `docker` client.
# Its containers are privileged, so a job can take over its node: offer this runner only to projects that you trust.
dind:
  config:
    environment:
      - DOCKER_HOST=tcp://docker:2376
      - DOCKER_TLS_CERTDIR=/certs
      - DOCKER_TLS_VERIFY=1
      - DOCKER_CERT_PATH=/certs/client
    # The daemon needs a few seconds to make its certificates. A job without a service does not wait.
    pre_build_script: |
      if command -v docker > /dev/null && grep -qw docker /etc/hosts; then
        for _ in $(seq 30); do
          if docker info > /dev/null 2>&1; then break; fi
          sleep 1
        done
      fi
    kubernetes:
      privileged: true
      volumes:
        empty_dir:
          - {name: docker-certs, mount_path: /certs/client, medium: Memory}
