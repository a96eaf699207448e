apiVersion: apps/v1
kind: Deployment
metadata: {name: jurybox}
spec:
  selector:
    matchLabels: {app: jurybox, role: server}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: jurybox, role: server}
    spec:
      terminationGracePeriodSeconds: 120 # to drain, and then to finish the requests in flight
      containers:
        - name: main
          ports: [{name: http, containerPort: 8000}]
          envFrom:
            - configMapRef: {name: jurybox}
            - secretRef: {name: jurybox}
          env:
            # Named, so that no pod starts without it and makes up a key of its own.
            - name: JURYBOX_API_KEY
              valueFrom:
                secretKeyRef: {name: jurybox, key: JURYBOX_API_KEY}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata: {name: jurybox}
spec:
  selector: {app: jurybox, role: server}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: jurybox}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: jurybox, role: server}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: jurybox}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: jurybox}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
