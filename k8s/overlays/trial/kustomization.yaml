# Everything in one namespace of a small cluster, Redis included.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fnq
resources:
  - ../../base
components:
  - ../../components/redis
  - ../../components/hpa
images:
  # Set newName to where you pushed the image.
  - { name: fnq, newName: fnq, newTag: 0.2.0 }
replicas:
  - { name: fnq-api, count: 1 }
patches:
  - target: { kind: HorizontalPodAutoscaler }
    patch: |-
      - { op: replace, path: /spec/minReplicas, value: 1 }
      - { op: replace, path: /spec/maxReplicas, value: 4 }
  - target: { kind: Deployment, name: fnq-worker }
    patch: |-
      - { op: replace, path: /spec/template/spec/containers/0/resources/requests, value: { cpu: 500m, memory: 1Gi } }
