# @PODS@ selects the manager's series, and @FLEET@ those that these rules record.
- record: runnermux:running_jobs
  expr: sum by (runner_name) (gitlab_runner_jobs{@PODS@}) * on (runner_name) group_left (tenant) runnermux_runner_info{@FLEET@}
- record: runnermux:requested_cpu_cores
  expr: runnermux:running_jobs{@FLEET@} * runnermux_runner_cpu_request_cores{@FLEET@}
- record: runnermux:requested_memory_bytes
  expr: runnermux:running_jobs{@FLEET@} * runnermux_runner_memory_request_bytes{@FLEET@}
- record: runnermux:budget
  expr: "@OVER_PODS@(gitlab_runner_concurrent{@PODS@})"
# An hour has 240 of the group's intervals.
- record: runnermux:job_hours:1d
  expr: sum by (tenant) (sum_over_time(runnermux:running_jobs{@FLEET@}[1d])) / 240
- record: runnermux:requested_cpu_hours:1d
  expr: sum by (tenant) (sum_over_time(runnermux:requested_cpu_cores{@FLEET@}[1d])) / 240
- record: runnermux:wait_seconds:p90
  expr: histogram_quantile(0.9, sum by (runner_name, le) (rate(gitlab_runner_job_queue_duration_seconds_bucket{@PODS@}[15m])))

- alert: RunnerMissing
  expr: runnermux_runner_info{@FLEET@,paused="false"} unless on (runner_name) gitlab_runner_limit{@PODS@}
  for: 10m
  annotations: {summary: "No manager pod serves the runner {{ $labels.runner_name }}. `runnermux doctor` says why, or who paused it."}
# A rule on the rate of refusals would miss it: the manager stops asking after three, which can come between two scrapes.
- alert: RunnerRefused
  expr: |-
    count by (runner_name) (gitlab_runner_limit{@PODS@}
      and on (runner, system_id) gitlab_runner_api_request_statuses_total{@PODS@,endpoint="request_job",status="403"}
      unless on (runner, system_id)
        increase(gitlab_runner_api_request_statuses_total{@PODS@,endpoint="request_job",status=~"20."}[5m]) > 0)
  for: 5m
  annotations: {summary: "GitLab refuses the token of the runner {{ $labels.runner_name }}."}
- alert: RunnerBudgetFull
  expr: sum(gitlab_runner_jobs{@PODS@}) >= on () runnermux:budget{@FLEET@}
  for: 30m
  annotations: {summary: "Every slot has been taken for half an hour. `runnermux top` shows by whom."}
- alert: RunnerJobsWaitLong
  expr: |-
    max by (runner_name) (runnermux:wait_seconds:p90{@FLEET@} > 300 or runnermux_runner_current_wait_seconds{@PODS@} > 300)
  for: 5m
  annotations: {summary: "Jobs of the runner {{ $labels.runner_name }} wait for more than five minutes."}
- alert: RunnerJobsFail
  expr: |-
    sum by (runner_name) (increase(gitlab_runner_failed_jobs_total{@PODS@,failure_reason!~"script_failure|job_canceled"}[15m])) >= 3
  annotations: {summary: "Jobs of the runner {{ $labels.runner_name }} fail, and not in their own scripts."}
- alert: RunnerOrphans
  expr: |-
    count by (pod) (runnermux_orphans_deleted_total{@PODS@} > 0 unless runnermux_orphans_deleted_total{@PODS@} offset 15m
      or increase(runnermux_orphans_deleted_total{@PODS@}[15m]) > 0
      or changes(process_start_time_seconds{@PODS@}[15m]) > 0 and on (pod) max_over_time(gitlab_runner_jobs{@PODS@}[15m]) > 0)
  annotations: {summary: "A manager died while it ran jobs. Without a budget, `runnermux clean` deletes their pods."}
- alert: RunnerLeaseUnusable
  expr: count by (pod) (runnermux_lease_usable{@PODS@} == 0)
  for: 2m
  annotations: {summary: "The pod {{ $labels.pod }} starts no job, because it cannot use its Lease."}
