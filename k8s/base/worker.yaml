apiVersion: apps/v1
kind: Deployment
metadata:
  name: fnq-worker
spec:
  # No replicas here: an autoscaler owns the number, and each apply would reset it.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      app.kubernetes.io/name: fnq
      app.kubernetes.io/component: worker
  template:
    metadata:
      annotations:
        # Nothing in /tmp needs keeping. Without this, that volume would keep the cluster autoscaler off the node.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
      labels:
        app.kubernetes.io/name: fnq
        app.kubernetes.io/component: worker
    spec:
      # The drain, which lasts at most EXECUTION_TIMEOUT_MAX, and time to hand back what is left.
      terminationGracePeriodSeconds: 5430
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Each runner adds a much narrower filter of its own, which takes no privilege.
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fnq
              app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: fnq
          args: [worker]
          envFrom:
            - configMapRef: { name: fnq-settings }
          env:
            - name: REDIS_URL
              valueFrom: { secretKeyRef: { name: fnq, key: REDIS_URL } }
            - name: ENCRYPTION_KEY
              valueFrom: { secretKeyRef: { name: fnq, key: ENCRYPTION_KEY } }
            - name: E2B_API_KEY
              valueFrom: { secretKeyRef: { name: fnq, key: E2B_API_KEY, optional: true } }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          # It does not depend on Redis, and it allows a minute, as a restart costs the work in flight.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          # No CPU limit: timeouts are wall time, so throttling would fail runs that did nothing wrong.
          resources:
            # The disk is for installed packages: SANDBOX_CACHE_MB, and the installs that are under way.
            requests: { cpu: "2", memory: 4Gi, ephemeral-storage: 8Gi }
            # The worker takes this as its WORKER_MEMORY_MB, and keeps itself, its runners and its sandboxes within it.
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fnq-worker
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fnq
      app.kubernetes.io/component: worker
