# Cases for the alerts in docs/operating.md, with one sample a minute. The series have the labels
# that gitlab-runner 19.3 gives them. A counter appears with its first event, and the manager rests
# a runner after three refusals within seconds, so the first sample of a 403 counter is already 3.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      # Healthy.
      - series: 'gitlab_runner_limit{runner="a", runner_name="amd64", system_id="r_1"}'
        values: 0+0x60
      - series: 'gitlab_runner_api_request_statuses_total{endpoint="request_job", runner="a", status="204", system_id="r_1"}'
        values: 1+20x60
      # Revoked after ten minutes.
      - series: 'gitlab_runner_limit{runner="b", runner_name="revoked", system_id="r_1"}'
        values: 0+0x60
      - series: 'gitlab_runner_api_request_statuses_total{endpoint="request_job", runner="b", status="204", system_id="r_1"}'
        values: 1+20x9 181+0x50
      - series: 'gitlab_runner_api_request_statuses_total{endpoint="request_job", runner="b", status="403", system_id="r_1"}'
        values: _x10 3+0x50
      # Refused once, and then served again.
      - series: 'gitlab_runner_limit{runner="c", runner_name="hiccup", system_id="r_1"}'
        values: 0+0x60
      - series: 'gitlab_runner_api_request_statuses_total{endpoint="request_job", runner="c", status="201", system_id="r_1"}'
        values: 1+2x60
      - series: 'gitlab_runner_api_request_statuses_total{endpoint="request_job", runner="c", status="403", system_id="r_1"}'
        values: _x10 1+0x50
      # Revoked, and given a new token two minutes later. The old token's counter stays.
      - series: 'gitlab_runner_limit{runner="d", runner_name="repaired", system_id="r_1"}'
        values: 0+0x11 stale
      - series: 'gitlab_runner_api_request_statuses_total{endpoint="request_job", runner="d", status="403", system_id="r_1"}'
        values: _x10 3+0x50
      - series: 'gitlab_runner_limit{runner="e", runner_name="repaired", system_id="r_1"}'
        values: _x12 0+0x48
      # Joins after half an hour.
      - series: 'gitlab_runner_limit{runner="f", runner_name="arm64", system_id="r_1"}'
        values: _x30 0+0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: RunnerRefused, exp_alerts: []}
      - eval_time: 20m
        alertname: RunnerRefused
        exp_alerts: [{exp_labels: {runner: b, runner_name: revoked, system_id: r_1}}]
      - eval_time: 60m
        alertname: RunnerRefused
        exp_alerts: [{exp_labels: {runner: b, runner_name: revoked, system_id: r_1}}]
      - {eval_time: 11m, alertname: RunnerMissing, exp_alerts: [{exp_labels: {runner_name: arm64}}]}
      - {eval_time: 31m, alertname: RunnerMissing, exp_alerts: []}
