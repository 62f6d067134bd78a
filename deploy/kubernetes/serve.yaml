apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankdrift-serve
  labels: &labels
    app.kubernetes.io/name: rankdrift
    app.kubernetes.io/component: serve
spec:
  replicas: 2 # Each holds all streams.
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
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi } # raise this with api_history_megabytes and the streams
      containers:
        - name: serve
          image: rankdrift
          args: [rankdrift, serve, --host, 0.0.0.0, --port, "9464"]
          env: *env
          volumeMounts: *mounts
          securityContext: *confined
          resources: *resources
          ports:
            - { name: http, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: rankdrift-serve
  labels: &labels
    app.kubernetes.io/name: rankdrift
    app.kubernetes.io/component: serve
spec:
  selector: *labels
  ports:
    - { name: http, port: 80, targetPort: http }
