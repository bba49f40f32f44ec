apiVersion: runnermux/v1
kind: RunnerSet
spec:
  runners:
    - name: build
      config:
        feature_flags: {FF_USE_ADVANCED_POD_SPEC_CONFIGURATION: true}
        kubernetes:
          pod_spec: [{name: old, patch: "hostname: builder"}]
      pod:
        spec: {enableServiceLinks: false}
