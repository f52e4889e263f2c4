# Needs KEDA, and a Prometheus that scrapes the API.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scaled-object.yaml
