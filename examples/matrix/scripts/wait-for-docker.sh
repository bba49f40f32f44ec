# shellcheck shell=sh
# The job's `docker:dind` service needs a few seconds to make its certificates.
if command -v docker > /dev/null; then
  for _ in $(seq 30); do
    docker info > /dev/null 2>&1 && break
    sleep 1
  done
fi
