# Jobs on spot nodes
# A job fails when its node is taken away. A pipeline can say `retry: {max: 2, when: runner_system_failure}`.
# Keep the manager off these nodes, with `nodeSelector` or `affinity` in the chart's values: all jobs end with it.
spot:
  config:
    kubernetes:
      node_selector:
        karpenter.sh/capacity-type: spot # FILL IN: the label of your spot nodes
      node_tolerations:
        spot=true: NoSchedule # FILL IN: their taint
