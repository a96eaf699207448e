apiVersion: apps/v1
kind: Deployment
metadata: {name: jurybox-scheduler}
spec:
  replicas: 1
  strategy: {type: Recreate} # two at once would split the cluster
  selector:
    matchLabels: {app: jurybox, role: scheduler}
  template:
    metadata:
      labels: {app: jurybox, role: scheduler}
    spec:
      containers:
        - name: main
          command: [dask, scheduler, --host, $(POD_IP), --no-dashboard]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # A silent worker's tasks move after this.
            - {name: DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL, value: 60s}
          ports: [{name: dask, containerPort: 8786}]
          resources: # it holds a copy of each running job's rows
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 8Gi}
          readinessProbe:
            httpGet: {path: /health, port: 8787}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 8787}
            timeoutSeconds: 5
            failureThreshold: 12
---
apiVersion: v1
kind: Service
metadata: {name: jurybox-scheduler}
spec:
  selector: {app: jurybox, role: scheduler}
  ports: [{name: dask, port: 8786, targetPort: dask}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: jurybox-worker}
spec:
  selector:
    matchLabels: {app: jurybox, role: worker}
  template:
    metadata:
      labels: {app: jurybox, role: worker}
    spec:
      containers:
        - name: main
          command: [dask, worker, "tcp://jurybox-scheduler:8786"]
          # Dask's default is one core's share of the memory, and a worker pauses at 80% of that.
          args:
            [--nthreads, "1", --memory-limit, 4GiB, --no-dashboard, --dashboard-address, ":8790"]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          livenessProbe:
            httpGet: {path: /health, port: 8790}
            timeoutSeconds: 5
            failureThreshold: 12
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: jurybox-worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: jurybox-worker}
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
# Whoever reaches Dask can run code on it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: jurybox-dask}
spec:
  podSelector:
    matchLabels: {app: jurybox}
    matchExpressions: [{key: role, operator: In, values: [scheduler, worker]}]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: jurybox}
