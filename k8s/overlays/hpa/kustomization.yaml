# For a cluster with no KEDA: your own Redis, and workers that scale with their CPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fnq
resources:
  - ../../base
components:
  - ../../components/hpa
images:
  # Set newName to where you pushed the image.
  - { name: fnq, newName: fnq, newTag: 0.2.0 }
