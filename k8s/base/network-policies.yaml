# Nothing reaches fnq's pods, or leaves them, but what is listed here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fnq-deny
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: fnq }
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fnq-roles
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: fnq }
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [api, worker] }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: 9464 }]
  egress:
    # DNS, which may be a pod or the node's own cache.
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    # Redis, plain or with TLS, and Sentinel. Narrow it to your servers' addresses.
    - ports: [{ port: 6379 }, { port: 6380 }, { port: 26379 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fnq-api
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: fnq, app.kubernetes.io/component: api }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { fnq/caller: "true" }
      ports: [{ port: 8080 }]
---
# A second wall behind EGRESS_ALLOWLIST. A private address that the list names must be added here too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fnq-worker
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: fnq, app.kubernetes.io/component: worker }
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
