apiVersion: apps/v1
kind: Deployment
metadata:
  name: fnq-api
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      app.kubernetes.io/name: fnq
      app.kubernetes.io/component: api
  template:
    metadata:
      annotations:
        # Nothing in /tmp needs keeping. Without this, that volume would keep the cluster autoscaler off the node.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
      labels:
        app.kubernetes.io/name: fnq
        app.kubernetes.io/component: api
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
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fnq
              app.kubernetes.io/component: api
      containers:
        - name: api
          image: fnq
          args: [api]
          envFrom:
            - configMapRef: { name: fnq-settings }
          env:
            - name: REDIS_URL
              valueFrom: { secretKeyRef: { name: fnq, key: REDIS_URL } }
            - name: ENCRYPTION_KEY
              valueFrom: { secretKeyRef: { name: fnq, key: ENCRYPTION_KEY } }
            - name: API_KEYS
              valueFrom: { secretKeyRef: { name: fnq, key: API_KEYS } }
            - name: INTERNAL_API_SECRET
              valueFrom: { secretKeyRef: { name: fnq, key: INTERNAL_API_SECRET, optional: true } }
            - name: WAND_API_KEY
              valueFrom: { secretKeyRef: { name: fnq, key: WAND_API_KEY, optional: true } }
          ports:
            - { name: http, containerPort: 8080 }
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
          # Requests still arrive until every node has heard that the pod is leaving.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            # An API stays under 1 GB, unless MAX_REQUEST_BYTES or MAX_RESULT_BYTES is raised past 40 MiB.
            limits: { memory: 1280Mi }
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
  name: fnq-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fnq
      app.kubernetes.io/component: api
---
apiVersion: v1
kind: Service
metadata:
  name: fnq-api
spec:
  selector:
    app.kubernetes.io/name: fnq
    app.kubernetes.io/component: api
  ports:
    - { name: http, port: 8080, targetPort: http }
