# For `promtool test rules`. Each alert is quiet at first, and then fires for the series that should set it off and no others.
rule_files: [../../monitoring/rules.yml]

tests:
  - name: "FnqNoApi: workers alone are not enough"
    interval: 1m
    input_series:
      - { series: 'fnq_redis_connected{namespace="a", role="worker"}', values: 1x10 }
      - { series: 'fnq_redis_connected{namespace="b", role="api"}', values: 1x10 }
    alert_rule_test: [{ alertname: FnqNoApi, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqNoApi", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{namespace="a", severity="critical"}', value: 1 }

  - name: "FnqNoApi: nothing at all is scraped"
    interval: 1m
    alert_rule_test: [{ alertname: FnqNoApi, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqNoApi", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{severity="critical"}', value: 1 }

  - name: "FnqNoWorkers: the last worker has gone"
    interval: 1m
    input_series:
      - { series: 'fnq_queue_workers{namespace="a"}', values: 2 0x10 }
      - { series: 'fnq_queue_workers{namespace="b"}', values: 1x10 }
    alert_rule_test: [{ alertname: FnqNoWorkers, eval_time: 2m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqNoWorkers", alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{namespace="a", severity="critical"}', value: 1 }

  - name: "FnqRedisUnreachable: one worker of two is cut off"
    interval: 1m
    input_series:
      - { series: 'fnq_redis_connected{namespace="a", role="worker", pod="1"}', values: 1 0x10 }
      - { series: 'fnq_redis_connected{namespace="a", role="worker", pod="2"}', values: 1x10 }
      - { series: 'fnq_redis_connected{namespace="a", role="api"}', values: 1 0 1x10 }
    alert_rule_test: [{ alertname: FnqRedisUnreachable, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRedisUnreachable", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{namespace="a", role="worker", severity="critical"}', value: 1 }

  - name: "FnqPlatformFailures: expired runs count, and authors' errors and cancellations do not"
    interval: 1m
    input_series:
      - { series: 'fnq_runs_total{namespace="a", fault="none", code="none"}', values: 0+95x20 }
      - { series: 'fnq_runs_total{namespace="a", fault="platform", code="queue_ttl"}', values: 0+5x20 }
      - { series: 'fnq_runs_total{namespace="b", fault="author", code="timeout"}', values: 0+500x20 }
      - { series: 'fnq_runs_total{namespace="b", fault="caller", code="cancelled"}', values: 0+500x20 }
      - { series: 'fnq_runs_total{namespace="b", fault="platform", code="queue_ttl"}', values: 0+1x20 }
    alert_rule_test: [{ alertname: FnqPlatformFailures, eval_time: 4m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqPlatformFailures", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{namespace="a", severity="critical"}', value: 1 }

  - name: "FnqApiUnavailable: 503 counts, and a full queue or a bad request does not"
    interval: 1m
    input_series:
      - { series: 'fnq_http_requests_total{namespace="a", route="/v1/runs", status="200"}', values: 0+90x20 }
      - { series: 'fnq_http_requests_total{namespace="a", route="/v1/runs", status="503"}', values: 0+10x20 }
      - { series: 'fnq_http_requests_total{namespace="b", route="/v1/runs", status="429"}', values: 0+50x20 }
      - { series: 'fnq_http_requests_total{namespace="b", route="/v1/runs", status="503"}', values: 0x20 }
    alert_rule_test: [{ alertname: FnqApiUnavailable, eval_time: 4m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqApiUnavailable", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{namespace="a", severity="critical"}', value: 1 }

  - name: "FnqQueueBehind: a lasting wait counts, and a burst does not"
    interval: 1m
    input_series:
      - { series: 'fnq_queue_oldest_run_age_seconds{namespace="a"}', values: 90x20 }
      - { series: 'fnq_queue_oldest_run_age_seconds{namespace="b"}', values: 90x3 0x20 }
    alert_rule_test: [{ alertname: FnqQueueBehind, eval_time: 4m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqQueueBehind", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqQueueNearlyFull: by runs or by bytes, and not by adding up the APIs"
    interval: 1m
    input_series:
      - { series: 'fnq_queue_runs{namespace="a", state="queued"}', values: 70x10 }
      - { series: 'fnq_queue_runs{namespace="a", state="running"}', values: 20x10 }
      - { series: 'fnq_queue_limit_runs{namespace="a"}', values: 100x10 }
      - { series: 'fnq_queue_size_bytes{namespace="b"}', values: 90x10 }
      - { series: 'fnq_queue_limit_bytes{namespace="b"}', values: 100x10 }
      - { series: 'fnq_queue_runs{namespace="c", pod="1", state="queued"}', values: 50x10 }
      - { series: 'fnq_queue_limit_runs{namespace="c", pod="1"}', values: 100x10 }
      - { series: 'fnq_queue_runs{namespace="c", pod="2", state="queued"}', values: 50x10 }
      - { series: 'fnq_queue_limit_runs{namespace="c", pod="2"}', values: 100x10 }
    alert_rule_test: [{ alertname: FnqQueueNearlyFull, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqQueueNearlyFull", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }
          - { labels: '{namespace="b", severity="warning"}', value: 1 }

  - name: "FnqRedisMemoryHigh: only where Redis has a limit"
    interval: 1m
    input_series:
      - { series: 'fnq_redis_memory_used_bytes{namespace="a"}', values: 90x10 }
      - { series: 'fnq_redis_memory_limit_bytes{namespace="a"}', values: 100x10 }
      - { series: 'fnq_redis_memory_used_bytes{namespace="b"}', values: 90x10 }
      - { series: 'fnq_redis_memory_limit_bytes{namespace="b"}', values: 0x10 }
    alert_rule_test: [{ alertname: FnqRedisMemoryHigh, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRedisMemoryHigh", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqQueueErrors: lasting errors count, and one does not"
    interval: 1m
    input_series:
      - { series: 'fnq_queue_errors_total{namespace="a"}', values: 0+5x20 }
      - { series: 'fnq_queue_errors_total{namespace="b"}', values: 0 1x20 }
    alert_rule_test: [{ alertname: FnqQueueErrors, eval_time: 4m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqQueueErrors", alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqRunsLost: one is enough"
    interval: 1m
    input_series:
      - { series: 'fnq_runs_total{namespace="a", fault="platform", code="worker_lost"}', values: 0x3 1x10 }
      - { series: 'fnq_runs_total{namespace="b", fault="platform", code="queue_ttl"}', values: 0+1x10 }
    alert_rule_test: [{ alertname: FnqRunsLost, eval_time: 3m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRunsLost", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqRunnersDying: kills count, and authors who run out of memory do not"
    interval: 1m
    input_series:
      - { series: 'fnq_runner_restarts_total{namespace="a", cause="killed"}', values: 0+1x20 }
      - { series: 'fnq_runner_restarts_total{namespace="b", cause="out_of_memory"}', values: 0+9x20 }
      - { series: 'fnq_runner_restarts_total{namespace="b", cause="wedged"}', values: 0+9x20 }
    alert_rule_test: [{ alertname: FnqRunnersDying, eval_time: 2m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRunnersDying", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqSandboxSessionsFailing: many count, and one does not"
    interval: 1m
    input_series:
      - { series: 'fnq_sandbox_session_failures_total{namespace="a", engine="e2b"}', values: 0+1x20 }
      - { series: 'fnq_sandbox_session_failures_total{namespace="a", engine="local"}', values: 0 1x20 }
    alert_rule_test: [{ alertname: FnqSandboxSessionsFailing, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqSandboxSessionsFailing", alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{namespace="a", engine="e2b", severity="warning"}', value: 1 }

  - name: "FnqE2bRefusing: a bad key counts, and a sandbox that has gone does not"
    interval: 1m
    input_series:
      - { series: 'fnq_e2b_errors_total{namespace="a", kind="authentication"}', values: 0+1x20 }
      - { series: 'fnq_e2b_errors_total{namespace="a", kind="sandbox_gone"}', values: 0+1x20 }
    alert_rule_test: [{ alertname: FnqE2bRefusing, eval_time: 9m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqE2bRefusing", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - { labels: '{namespace="a", kind="authentication", severity="warning"}', value: 1 }

  - name: "FnqLocalSandboxBroken: on one worker of two"
    interval: 1m
    input_series:
      - { series: 'fnq_local_sandbox_broken{namespace="a", pod="1"}', values: 0 0 1x10 }
      - { series: 'fnq_local_sandbox_broken{namespace="a", pod="2"}', values: 0x10 }
    alert_rule_test: [{ alertname: FnqLocalSandboxBroken, eval_time: 1m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqLocalSandboxBroken", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqPartitionsDown: a shard that stays away counts, and a failover does not"
    interval: 1m
    input_series:
      - { series: 'fnq_queue_partitions{namespace="a"}', values: 16x10 }
      - { series: 'fnq_queue_partitions_up{namespace="a"}', values: 16 11x10 }
      - { series: 'fnq_queue_partitions{namespace="b"}', values: 16x10 }
      - { series: 'fnq_queue_partitions_up{namespace="b"}', values: 16 16 16 11 11 16x10 }
    alert_rule_test: [{ alertname: FnqPartitionsDown, eval_time: 2m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqPartitionsDown", alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{namespace="a", severity="critical"}', value: 1 }

  - name: "FnqWrongEncryptionKey: it names the worker, and other reasons do not count"
    interval: 1m
    input_series:
      - { series: 'fnq_runs_released_total{namespace="a", instance="1", reason="key"}', values: 0x3 1x10 }
      - { series: 'fnq_runs_released_total{namespace="a", instance="2", reason="key"}', values: 0x13 }
      - { series: 'fnq_runs_released_total{namespace="a", instance="2", reason="memory"}', values: 0+9x13 }
    alert_rule_test: [{ alertname: FnqWrongEncryptionKey, eval_time: 3m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqWrongEncryptionKey", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{namespace="a", instance="1", severity="warning"}', value: 1 }

  - name: "FnqRunnerMisbehaved: one is enough"
    interval: 1m
    input_series:
      - { series: 'fnq_runner_restarts_total{namespace="a", cause="misbehaved"}', values: 0x3 1x10 }
      - { series: 'fnq_runner_restarts_total{namespace="b", cause="wedged"}', values: 0+1x13 }
    alert_rule_test: [{ alertname: FnqRunnerMisbehaved, eval_time: 3m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRunnerMisbehaved", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{namespace="a", severity="critical"}', value: 1 }

  - name: "FnqWandFailing: not while the model also answers"
    interval: 1m
    input_series:
      - { series: 'fnq_wand_requests_total{namespace="a", result="failed"}', values: 0+1x20 }
      - { series: 'fnq_wand_requests_total{namespace="a", result="passed"}', values: 7x20 }
      - { series: 'fnq_wand_requests_total{namespace="b", result="failed"}', values: 0+1x20 }
      - { series: 'fnq_wand_requests_total{namespace="b", result="failed_check"}', values: 0+1x20 }
    alert_rule_test: [{ alertname: FnqWandFailing, eval_time: 5m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqWandFailing", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqRedisBudgetNearlyFull: not for one tenant at its share"
    interval: 1m
    input_series:
      - { series: 'fnq_redis_budget_fullest_ratio{namespace="a", budget="kept"}', values: 0.85x20 }
      - { series: 'fnq_redis_budget_fullest_ratio{namespace="a", budget="queue"}', values: 0.44x20 }
    alert_rule_test: [{ alertname: FnqRedisBudgetNearlyFull, eval_time: 9m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRedisBudgetNearlyFull", alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - { labels: '{namespace="a", budget="kept", severity="warning"}', value: 1 }

  - name: "FnqRunnersUnconfined: one is enough"
    interval: 1m
    input_series:
      - { series: 'fnq_runner_restarts_total{namespace="a", cause="unconfined"}', values: 0x3 1x10 }
      - { series: 'fnq_runner_restarts_total{namespace="b", cause="wedged"}', values: 0+1x13 }
    alert_rule_test: [{ alertname: FnqRunnersUnconfined, eval_time: 3m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqRunnersUnconfined", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqTenantsShortOfMemory: lasting pressure counts, and a burst does not"
    interval: 1m
    input_series:
      - { series: 'fnq_isolate_runs_shed_total{namespace="a"}', values: 0+1x30 }
      - { series: 'fnq_isolate_runs_declined_total{namespace="b"}', values: 0+1x30 }
      - { series: 'fnq_isolate_runs_declined_total{namespace="c"}', values: 0+500x5 2500x25 }
    alert_rule_test: [{ alertname: FnqTenantsShortOfMemory, eval_time: 14m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqTenantsShortOfMemory", alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - { labels: '{namespace="a", severity="info"}', value: 1 }
          - { labels: '{namespace="b", severity="info"}', value: 1 }

  - name: "FnqWorkerMemoryNearlyFull: not for one tenant at its share, nor for idle isolates"
    interval: 1m
    input_series:
      - { series: 'fnq_worker_engines_used_bytes{namespace="a"}', values: 85x20 }
      - { series: 'fnq_worker_engines_limit_bytes{namespace="a"}', values: 100x20 }
      - { series: 'fnq_runs_released_total{namespace="a", reason="memory"}', values: 0+5x20 }
      - { series: 'fnq_worker_buffers_used_bytes{namespace="b"}', values: 85x20 }
      - { series: 'fnq_worker_buffers_limit_bytes{namespace="b"}', values: 100x20 }
      - { series: 'fnq_runs_released_total{namespace="b", reason="memory"}', values: 0+5x20 }
      - { series: 'fnq_worker_engines_used_bytes{namespace="c"}', values: 44x20 }
      - { series: 'fnq_worker_engines_limit_bytes{namespace="c"}', values: 100x20 }
      - { series: 'fnq_runs_released_total{namespace="c", reason="memory"}', values: 0+5x20 }
      - { series: 'fnq_worker_engines_used_bytes{namespace="d"}', values: 85x20 }
      - { series: 'fnq_worker_engines_limit_bytes{namespace="d"}', values: 100x20 }
      - { series: 'fnq_runs_released_total{namespace="d", reason="memory"}', values: 0x20 }
    alert_rule_test: [{ alertname: FnqWorkerMemoryNearlyFull, eval_time: 9m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqWorkerMemoryNearlyFull", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }
          - { labels: '{namespace="b", severity="warning"}', value: 1 }

  - name: "FnqApiTransfersNearlyFull: not for one tenant that waits at its share"
    interval: 1m
    input_series:
      - { series: 'fnq_api_transfers_used_bytes{namespace="a"}', values: 85x20 }
      - { series: 'fnq_api_transfers_limit_bytes{namespace="a"}', values: 100x20 }
      - { series: 'fnq_api_transfers_waiting{namespace="a"}', values: 3x20 }
      - { series: 'fnq_api_transfers_used_bytes{namespace="b"}', values: 44x20 }
      - { series: 'fnq_api_transfers_limit_bytes{namespace="b"}', values: 100x20 }
      - { series: 'fnq_api_transfers_waiting{namespace="b"}', values: 400x20 }
    alert_rule_test: [{ alertname: FnqApiTransfersNearlyFull, eval_time: 9m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqApiTransfersNearlyFull", alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }

  - name: "FnqEgressNearlyFull: by connections or by bytes, and not for one tenant at its share"
    interval: 1m
    input_series:
      - { series: 'fnq_egress_connections{namespace="a"}', values: 85x20 }
      - { series: 'fnq_egress_limit_connections{namespace="a"}', values: 100x20 }
      - { series: 'fnq_egress_bytes{namespace="b"}', values: 85x20 }
      - { series: 'fnq_egress_limit_bytes{namespace="b"}', values: 100x20 }
      - { series: 'fnq_egress_connections{namespace="c"}', values: 44x20 }
      - { series: 'fnq_egress_limit_connections{namespace="c"}', values: 100x20 }
    alert_rule_test: [{ alertname: FnqEgressNearlyFull, eval_time: 9m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqEgressNearlyFull", alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - { labels: '{namespace="a", severity="warning"}', value: 1 }
          - { labels: '{namespace="b", severity="warning"}', value: 1 }

  - name: "FnqAuthorErrorsHigh: not for our own faults, nor for a trickle of runs"
    interval: 1m
    input_series:
      - { series: 'fnq_runs_total{namespace="a", fault="none", code="none"}', values: 0+30x30 }
      - { series: 'fnq_runs_total{namespace="a", fault="author", code="runtime_error"}', values: 0+70x30 }
      - { series: 'fnq_runs_total{namespace="b", fault="platform", code="queue_ttl"}', values: 0+99x30 }
      - { series: 'fnq_runs_total{namespace="b", fault="author", code="runtime_error"}', values: 0+1x30 }
      - { series: 'fnq_runs_total{namespace="c", fault="author", code="runtime_error"}', values: 0+1x30 }
    alert_rule_test: [{ alertname: FnqAuthorErrorsHigh, eval_time: 14m, exp_alerts: [] }]
    promql_expr_test:
      - expr: group without (alertname, alertstate) (ALERTS{alertname="FnqAuthorErrorsHigh", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{namespace="a", severity="info"}', value: 1 }
