apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: fnq-worker
spec:
  scaleTargetRef:
    name: fnq-worker
  # Never zero: a run would wait for a pod to start, and no isolate would be warm.
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A worker that leaves takes its warm isolates and sessions with it.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies: [{ type: Percent, value: 25, periodSeconds: 60 }]
  triggers:
    # Backlog plus work in flight. BullMQ's own list is no measure of it, as the backlog waits beside BullMQ.
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # Every API reports the whole queue, over all its partitions. Held-back runs wait for their own tenant's
        # limits, so more workers would not start them.
        query: sum(max by (state) (fnq_queue_runs{namespace="fnq", state!="held_back"}))
        threshold: "256"
        # No data means that the queue cannot be seen, not that it is empty.
        ignoreNullValues: "false"
    # A few heavy runs can fill a worker long before they reach the threshold.
    - type: cpu
      metricType: Utilization
      metadata:
        value: "70"
