apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fnq
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: fnq }
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [api, worker] }
  podMetricsEndpoints:
    - port: metrics
      interval: 10s
      scrapeTimeout: 5s
      relabelings:
        # The jobs fnq-api and fnq-worker, as in monitoring/prometheus.yml.
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: fnq-$1
