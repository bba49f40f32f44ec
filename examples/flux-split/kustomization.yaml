resources: [helmrelease.yaml]
# `runnermux export --format flux --out` writes this directory.
components: [runnermux]
