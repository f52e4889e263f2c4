# The API and the workers. They need a Secret named fnq, which docs/operations.md shows how to make.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fnq
resources:
  - namespace.yaml
  - api.yaml
  - worker.yaml
  - network-policies.yaml
configMapGenerator:
  # Its name ends in a hash, so a change of settings rolls the pods.
  - name: fnq-settings
    literals:
      # Also the drain. Keep each terminationGracePeriodSeconds a little above it.
      - EXECUTION_TIMEOUT_MAX=5400
      # One runner for each core that a worker requests. Raise their memory together with the worker's limit.
      - RUNNER_PROCESSES=2
      - RUNNER_MEMORY_MB=1024
      # Keep KEDA's threshold at half of it.
      - WORKER_CONCURRENCY=512
