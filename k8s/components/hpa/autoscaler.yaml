apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: fnq-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: fnq-worker }
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
  behavior:
    # A worker that leaves takes its warm isolates and sessions with it.
    scaleDown:
      stabilizationWindowSeconds: 300
      policies: [{ type: Percent, value: 25, periodSeconds: 60 }]
