# For production: your own Redis, monitoring, and workers that scale with the queue.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fnq
resources:
  - ../../base
components:
  - ../../components/monitoring
  - ../../components/keda
images:
  # Set newName to where you pushed the image.
  - { name: fnq, newName: fnq, newTag: 0.2.0 }
