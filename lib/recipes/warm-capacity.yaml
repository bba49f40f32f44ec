# Nodes kept warm during working hours, so that a job need not wait for a new one
# Placeholder pods hold room for jobs, and give way to them. It needs gitlab-runner 18.11 and an autoscaler of nodes.
# A placeholder gets the runner's requests, node selector and tolerations. The Pod Security level `restricted` refuses it.
# FILL IN: kubectl create priorityclass ci-placeholder --value=-1 --preemption-policy=Never
# Jobs in a namespace of their own get a Role for this. In the manager's, `check` says what `rbac.rules` lacks.
warm-capacity:
  config:
    kubernetes:
      cpu_request: "1" # FILL IN: what a job needs
      memory_request: 2Gi
      autoscaler:
        pause_pod_priority_class_name: ci-placeholder
        policy:
          # A period names every minute in which it holds, here 8:00 to 17:59. Of several policies, the last that holds counts.
          - periods: ["* 8-17 * * mon-fri"]
            timezone: Europe/Berlin # FILL IN
            idle_count: 2 # room for so many jobs
            idle_time: 15m # how long to keep room that is no longer wanted
