# Each panel of the dashboard. The queries are written as those in rules.yaml are.
- title: Jobs and the budget
  queries: {jobs: "sum(runnermux:running_jobs{@FLEET@})", budget: "runnermux:budget{@FLEET@}"}
- title: Jobs by tenant
  queries: {"{{tenant}}": "sum by (tenant) (runnermux:running_jobs{@FLEET@})"}
- title: Jobs by runner
  queries: {"{{runner_name}}": "runnermux:running_jobs{@FLEET@}"}
- title: The wait that nine jobs in ten stay under
  unit: s
  queries: {"{{runner_name}}": "runnermux:wait_seconds:p90{@FLEET@}"}
- title: Waiting for a slot
  unit: s
  needsBroker: true
  queries: {"{{runner_name}}": "max by (runner_name) (runnermux_runner_current_wait_seconds{@PODS@})"}
- title: Failed jobs in an hour
  queries: {"{{failure_reason}}": "sum by (failure_reason) (increase(gitlab_runner_failed_jobs_total{@PODS@}[1h]))"}
- title: Job-hours in a day
  queries: {"{{tenant}}": "runnermux:job_hours:1d{@FLEET@}"}
- title: Requested CPU-hours in a day
  queries: {"{{tenant}}": "runnermux:requested_cpu_hours:1d{@FLEET@}"}
- title: Requested memory
  unit: bytes
  queries: {"{{tenant}}": "sum by (tenant) (runnermux:requested_memory_bytes{@FLEET@})"}
- title: The manager's memory
  unit: bytes
  queries: {"{{pod}}": "process_resident_memory_bytes{@PODS@}"}
