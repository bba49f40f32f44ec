# Jobs that an autoscaler must not evict
# Give the manager the same annotations, with `podAnnotations` in the chart's values.
no-evict:
  config:
    kubernetes:
      pod_annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
      # To hold up `kubectl drain` too, turn this on. It needs gitlab-runner 18.11, and `create` and `get`
      # on `poddisruptionbudgets` in the chart's `rbac.rules`. `check` then says what to write there.
      # pod_disruption_budget: true
