apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fnq-redis
spec:
  serviceName: fnq-redis
  selector:
    matchLabels:
      app.kubernetes.io/name: fnq
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fnq
        app.kubernetes.io/component: redis
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:8-alpine
          command: [redis-server]
          args:
            - --appendonly
            - "yes"
            - --auto-aof-rewrite-min-size
            - 1gb
            - --save
            - ""
            # fnq sizes its budgets by this, so it refuses a tenant's runs well before Redis is full.
            - --maxmemory
            - 1gb
            - --maxmemory-policy
            - noeviction
            - --dir
            - /data
            - --requirepass
            - $(REDISCLI_AUTH)
          env:
            - name: REDISCLI_AUTH
              valueFrom: { secretKeyRef: { name: fnq, key: REDIS_PASSWORD } }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec: { command: [sh, -c, redis-cli ping | grep -q PONG] }
            periodSeconds: 5
          livenessProbe:
            tcpSocket: { port: redis }
          resources:
            requests: { cpu: 500m, memory: 2Gi }
            # Twice maxmemory, for the fork that rewrites the append-only file.
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 8Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: fnq-redis
spec:
  selector:
    app.kubernetes.io/name: fnq
    app.kubernetes.io/component: redis
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fnq-redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: redis }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [api, worker] }
      ports: [{ port: 6379 }]
