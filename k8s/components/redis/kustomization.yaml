# One Redis with no replica, for trials.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - redis.yaml
configMapGenerator:
  # The queue must fill, and refuse runs, well before this Redis does.
  - name: fnq-settings
    behavior: merge
    literals:
      - MAX_QUEUED_RUNS=200000
      - MAX_QUEUED_BYTES=402653184
      - MAX_QUEUED_BYTES_PER_TENANT=134217728
