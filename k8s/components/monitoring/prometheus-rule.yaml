# Written by `npm run generate:monitoring` from monitoring/rules.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fnq
spec:
  groups:
    - name: fnq-platform
      rules:
        - alert: FnqNoApi
          expr: |-
            group by (namespace) (fnq_redis_connected) unless group by (namespace) (fnq_redis_connected{role="api"})
            or absent(fnq_redis_connected)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No API process is being scraped.
            runbook: docs/runbook.md#fnqnoapi
        - alert: FnqNoWorkers
          expr: max by (namespace) (fnq_queue_workers) == 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No worker is connected, so no run can start.
            runbook: docs/runbook.md#fnqnoworkers
        - alert: FnqRedisUnreachable
          expr: min by (namespace, role) (fnq_redis_connected) == 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: A process of the {{ $labels.role }} role cannot reach Redis.
            runbook: docs/runbook.md#fnqredisunreachable
        - alert: FnqPartitionsDown
          expr: min by (namespace) (fnq_queue_partitions_up / fnq_queue_partitions) < 1
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: Only {{ $value | humanizePercentage }} of the queue's partitions answer, so some tenants are not served.
            runbook: docs/runbook.md#fnqpartitionsdown
        - alert: FnqPlatformFailures
          expr: |-
            sum by (namespace) (rate(fnq_runs_total{fault="platform"}[5m]))
            / sum by (namespace) (rate(fnq_runs_total[5m])) > 0.01
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value | humanizePercentage }} of runs fail through no fault of their authors."
            runbook: docs/runbook.md#fnqplatformfailures
        - alert: FnqApiUnavailable
          expr: |-
            sum by (namespace) (rate(fnq_http_requests_total{status="503"}[5m]))
            / sum by (namespace) (rate(fnq_http_requests_total{route=~"/(v1|api)/.*"}[5m])) > 0.01
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value | humanizePercentage }} of requests are answered with 503."
            runbook: docs/runbook.md#fnqapiunavailable
        - alert: FnqQueueBehind
          expr: max by (namespace) (fnq_queue_oldest_run_age_seconds) > 60
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The oldest queued run has waited {{ $value | humanizeDuration }}.
            runbook: docs/runbook.md#fnqqueuebehind
        - alert: FnqQueueNearlyFull
          expr: |-
            max by (namespace) (sum without (state) (fnq_queue_runs) / fnq_queue_limit_runs) > 0.8
            or max by (namespace) (fnq_queue_size_bytes / fnq_queue_limit_bytes) > 0.8
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: The queue is at {{ $value | humanizePercentage }} of the size at which it refuses runs.
            runbook: docs/runbook.md#fnqqueuenearlyfull
        - alert: FnqRedisMemoryHigh
          expr: max by (namespace) (fnq_redis_memory_used_bytes / (fnq_redis_memory_limit_bytes > 0)) > 0.8
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: Redis has used {{ $value | humanizePercentage }} of its maxmemory.
            runbook: docs/runbook.md#fnqredismemoryhigh
        - alert: FnqQueueErrors
          expr: sum by (namespace) (rate(fnq_queue_errors_total[2m])) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Redis is reachable, but operations on the queue keep failing.
            runbook: docs/runbook.md#fnqqueueerrors
        - alert: FnqWrongEncryptionKey
          expr: sum by (namespace, instance) (increase(fnq_runs_released_total{reason="key"}[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: The worker {{ $labels.instance }} lacks the ENCRYPTION_KEY of some runs.
            runbook: docs/runbook.md#fnqwrongencryptionkey
        - alert: FnqRunsLost
          expr: sum by (namespace) (increase(fnq_runs_total{code="worker_lost"}[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Runs were lost with their process, and could not be repeated.
            runbook: docs/runbook.md#fnqrunslost
        - alert: FnqRunnersDying
          expr: sum by (namespace) (increase(fnq_runner_restarts_total{cause=~"killed|crashed|unresponsive"}[15m])) > 5
          labels:
            severity: warning
          annotations:
            summary: Runner processes keep dying, and not at a limit of fnq's.
            runbook: docs/runbook.md#fnqrunnersdying
        - alert: FnqRunnerMisbehaved
          expr: sum by (namespace) (increase(fnq_runner_restarts_total{cause="misbehaved"}[30m])) > 0
          labels:
            severity: critical
          annotations:
            summary: A runner process broke its protocol, as code that has escaped from V8 might.
            runbook: docs/runbook.md#fnqrunnermisbehaved
        - alert: FnqRunnersUnconfined
          expr: sum by (namespace) (increase(fnq_runner_restarts_total{cause="unconfined"}[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: A runner process could not confine itself, and was given no run.
            runbook: docs/runbook.md#fnqrunnersunconfined
        - alert: FnqSandboxSessionsFailing
          expr: sum by (namespace, engine) (increase(fnq_sandbox_session_failures_total[10m])) > 3
          labels:
            severity: warning
          annotations:
            summary: Sessions of the {{ $labels.engine }} sandbox keep failing.
            runbook: docs/runbook.md#fnqsandboxsessionsfailing
        - alert: FnqE2bRefusing
          expr: sum by (namespace, kind) (rate(fnq_e2b_errors_total{kind=~"authentication|rate_limit"}[5m])) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: E2B keeps refusing calls ({{ $labels.kind }}).
            runbook: docs/runbook.md#fnqe2brefusing
        - alert: FnqLocalSandboxBroken
          expr: max by (namespace) (fnq_local_sandbox_broken) == 1
          labels:
            severity: warning
          annotations:
            summary: The local sandbox is on, but a worker cannot start it.
            runbook: docs/runbook.md#fnqlocalsandboxbroken
        - alert: FnqWandFailing
          expr: |-
            sum by (namespace) (increase(fnq_wand_requests_total{result="failed"}[15m])) > 2
            and sum by (namespace) (increase(fnq_wand_requests_total{result=~"passed|failed_check"}[15m])) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The wand's model fails every request.
            runbook: docs/runbook.md#fnqwandfailing
    - name: fnq-budgets
      rules:
        - alert: FnqRedisBudgetNearlyFull
          expr: max by (namespace, budget) (fnq_redis_budget_fullest_ratio) > 0.8
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: The {{ $labels.budget }} budget of Redis's memory is {{ $value | humanizePercentage }} full in some partition.
            runbook: docs/runbook.md#fnqredisbudgetnearlyfull
        - alert: FnqWorkerMemoryNearlyFull
          expr: |-
            (
              avg by (namespace) (fnq_worker_engines_used_bytes / fnq_worker_engines_limit_bytes) > 0.8
              or avg by (namespace) (fnq_worker_buffers_used_bytes / fnq_worker_buffers_limit_bytes) > 0.8
            )
            and sum by (namespace) (rate(fnq_runs_released_total{reason="memory"}[5m])) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Workers have used {{ $value | humanizePercentage }} of their memory for runs, and are declining more.
            runbook: docs/runbook.md#fnqworkermemorynearlyfull
        - alert: FnqApiTransfersNearlyFull
          expr: |-
            max by (namespace) (
              fnq_api_transfers_used_bytes / fnq_api_transfers_limit_bytes and fnq_api_transfers_waiting > 0
            ) > 0.8
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: An API's memory for large bodies and answers is nearly full, and more are waiting.
            runbook: docs/runbook.md#fnqapitransfersnearlyfull
        - alert: FnqEgressNearlyFull
          expr: |-
            max by (namespace) (fnq_egress_connections / fnq_egress_limit_connections) > 0.8
            or max by (namespace) (fnq_egress_bytes / fnq_egress_limit_bytes) > 0.8
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A worker holds {{ $value | humanizePercentage }} of EGRESS_CONNECTIONS or EGRESS_MEMORY_MB.
            runbook: docs/runbook.md#fnqegressnearlyfull
        - alert: FnqTenantsShortOfMemory
          expr: |-
            sum by (namespace) (rate(fnq_isolate_runs_shed_total[5m])) > 0
            or sum by (namespace) (rate(fnq_isolate_runs_declined_total[5m])) > 0
          for: 15m
          labels:
            severity: info
          annotations:
            summary: Some tenant's runs keep being declined or ended at its share of the runners' memory.
            runbook: docs/runbook.md#fnqtenantsshortofmemory
    - name: fnq-authors
      rules:
        - alert: FnqAuthorErrorsHigh
          expr: |-
            sum by (namespace) (rate(fnq_runs_total{fault="author"}[5m]))
            / sum by (namespace) (rate(fnq_runs_total[5m])) > 0.5
            and sum by (namespace) (rate(fnq_runs_total[5m])) > 0.1
          for: 15m
          labels:
            severity: info
          annotations:
            summary: "{{ $value | humanizePercentage }} of runs fail in their authors' code."
            runbook: docs/runbook.md#fnqauthorerrorshigh
