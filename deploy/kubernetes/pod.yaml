# What every pod has in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every}
spec:
  template:
    spec:
      enableServiceLinks: false # they would set JURYBOX_ variables
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: jurybox
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes:
        - name: tmp # uploads, the registry's mirror and compiled kernels
          emptyDir: {sizeLimit: 20Gi}
