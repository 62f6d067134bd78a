apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankdrift-worker
  labels: &labels
    app.kubernetes.io/name: rankdrift
    app.kubernetes.io/component: worker
spec:
  replicas: 2 # At most one for each partition has work.
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add RANKDRIFT_* variables
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: settings, secret: { secretName: rankdrift } }
        - { name: tmp, emptyDir: {} }
      initContainers:
        - name: topics
          image: rankdrift
          args: [rankdrift, topics]
          env: &env
            - { name: RANKDRIFT_CONFIG, value: /etc/rankdrift/rankdrift.toml }
            - { name: RANKDRIFT_METRICS_HOST, value: 0.0.0.0 }
            - { name: RANKDRIFT_METRICS_PORT, value: "9464" }
          volumeMounts: &mounts
            - { name: settings, mountPath: /etc/rankdrift, readOnly: true }
            - { name: tmp, mountPath: /tmp }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources: &resources
            requests: { cpu: 500m, memory: 512Mi }
            # One worker may own all 16 partitions: see Memory in docs/operations.md.
            limits: { memory: 7Gi }
      containers:
        - name: worker
          image: rankdrift
          args: [rankdrift, worker]
          env: *env
          volumeMounts: *mounts
          securityContext: *confined
          resources: *resources
          ports:
            - { name: metrics, containerPort: 9464 }
          # Long timeouts: compiling a kernel can hold up the answer.
          startupProbe:
            httpGet: { path: /livez, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: rankdrift-worker
  labels: &labels
    app.kubernetes.io/name: rankdrift
    app.kubernetes.io/component: worker
spec:
  clusterIP: None # one DNS record for each pod
  publishNotReadyAddresses: true # a pod that is not ready most needs scraping
  selector: *labels
  ports:
    - { name: metrics, port: 9464 }
